"""What an operator can do, from the CLI, the page or a bridge's machine."""
