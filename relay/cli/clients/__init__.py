"""These clients let the CLI reach a running relay, a remote hub or a bridge."""
