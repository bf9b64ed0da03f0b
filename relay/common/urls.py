"""A hub's address, as a bridge or a client is given it, and the API's place there."""

import re
from urllib.parse import urlsplit

API_PREFIX, MCP_PATH = "/api/v1", "/mcp"


def hub_address(written: str) -> str:
    """A token travels with every call."""
    try:
        parts = urlsplit(written := written.strip().rstrip("/"))
        is_whole = bool(parts.hostname and parts.port != 0 and not (parts.username or parts.query or parts.fragment))
    except ValueError:
        is_whole = False
    if not (is_whole and parts.scheme in ("http", "https")):
        raise ValueError('write the hub\'s address, such as "https://relay.example.org", with no token in it')
    host = parts.hostname or ""
    if parts.scheme == "http" and not (host in ("localhost", "::1") or re.fullmatch(r"127(\.\d{1,3}){3}", host)):
        raise ValueError("plain HTTP goes only to loopback. Use https://, or an SSH tunnel")
    return written
