"""What to tell the user when a turn of OpenCode fails."""

from runtimes.turns import Advice

ADVICE = Advice("OpenCode", "Run `opencode auth login` on the agent's machine.")
