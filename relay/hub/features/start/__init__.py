"""Starting a new agent from chat."""
