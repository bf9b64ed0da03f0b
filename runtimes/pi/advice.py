"""What to tell the user when a turn of pi fails."""

from runtimes.turns import Advice

ADVICE = Advice("pi", "Run `/login` in pi on the agent's machine.")
