"""The control that pins the status card, or takes it away."""
