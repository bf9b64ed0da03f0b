"""The scripted model and its steps, which ship in `runtimes.testing`."""

from runtimes.testing.model import Model
from runtimes.testing.steps import FailInStream, Gate, Refuse, call, patch, say, shell

__all__ = ["FailInStream", "Gate", "Model", "Refuse", "call", "patch", "say", "shell"]
