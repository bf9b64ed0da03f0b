"""An MCP server with one tool, for showing that a user's own servers load."""

from mcp.server import MCPServer

server = MCPServer("birds")


@server.tool()
def count_herons() -> str:
    """Counts the herons."""
    return "seven herons"


server.run()
