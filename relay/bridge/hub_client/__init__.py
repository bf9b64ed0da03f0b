"""How a bridge talks to its hub."""
