"""Optional behaviour, one package for each feature."""
