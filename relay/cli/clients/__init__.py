"""How the CLI reaches a running relay, a remote hub or a bridge."""
