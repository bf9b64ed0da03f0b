"""The built-in controls, and the code that recognises and runs any control.

A control acts at once, and never reaches the model. A feature's controls are in its own package.
"""

from relay.hub.controls.registry import CONTROLS, channel_control_for, command_id_in, parse, split_line, usages

__all__ = ["CONTROLS", "channel_control_for", "command_id_in", "parse", "split_line", "usages"]
