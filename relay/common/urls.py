"""Checks the hub's address that a bridge or a client is given, and names the paths of the hub's API."""

import re
from urllib.parse import urlsplit

API_PREFIX = "/api/v1"
HOOKS_PREFIX = "/hooks/"
MCP_PATH = "/mcp"


def hub_address(given: str) -> str:
    """Return a hub's address without a trailing slash. Raise `ValueError` if it is malformed or unsafe.

    Every call carries a token, so plain HTTP is allowed only to this machine.
    """
    address = given.strip().rstrip("/")
    if not _is_plain_web_address(address):
        raise ValueError('write the hub\'s address, such as "https://relay.example.org", with no token in it')
    parts = urlsplit(address)
    if parts.scheme == "http" and not _is_loopback(parts.hostname or ""):
        raise ValueError("plain HTTP goes only to loopback. Use https://, or an SSH tunnel")
    return address


def _is_plain_web_address(address: str) -> bool:
    try:
        parts = urlsplit(address)
        port = parts.port  # This raises if the port is not a valid number.
    except ValueError:
        return False
    has_extras = parts.username or parts.query or parts.fragment
    return parts.scheme in ("http", "https") and bool(parts.hostname) and port != 0 and not has_extras


def _is_loopback(host: str) -> bool:
    return host in ("localhost", "::1") or bool(re.fullmatch(r"127(\.\d{1,3}){3}", host))
