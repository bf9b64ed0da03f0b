"""These modules serve the public API, over HTTP and over MCP."""
