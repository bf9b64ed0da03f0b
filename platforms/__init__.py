"""The adapters that connect the hub to chat services. `platforms.base` defines what an adapter must do."""
