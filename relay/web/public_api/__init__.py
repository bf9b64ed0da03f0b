"""The public API, over HTTP and over MCP."""
