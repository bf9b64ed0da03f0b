"""Controls act at once and never reach the model. Importing this package declares them all."""

from relay.hub.controls import agent, commands
from relay.hub.controls.registry import CONTROLS, Call, find_command, parse, run, split_line

__all__ = ["CONTROLS", "Call", "agent", "commands", "find_command", "parse", "run", "split_line"]
