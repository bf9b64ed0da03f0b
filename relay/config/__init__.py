"""The config file, the secrets, the state folder, and the adapters that are installed."""
