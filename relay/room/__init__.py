"""The built-in platform: rooms in the browser, kept in the relay's own store."""
