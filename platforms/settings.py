"""Provides the setting types that adapters share, and chooses the proxy for an address."""

import ipaddress
from typing import Annotated
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from pydantic import AfterValidator


def is_loopback(url: str) -> bool:
    """Return whether the address is on this machine."""
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def proxy_for(url: str) -> str | None:
    """Return the proxy that the environment names for this address, if any. Loopback never uses one."""
    return None if is_loopback(url) or proxy_bypass(urlsplit(url).hostname or "") else getproxies().get("https")


def _require_tls(plain: str) -> AfterValidator:
    """Make a validator that allows the unencrypted scheme `plain` only on loopback, so that no token can leak."""

    def check(url: str) -> str:
        parts = urlsplit(url)
        is_safe = parts.scheme == f"{plain}s" or (parts.scheme == plain and is_loopback(url))
        if not (parts.hostname and is_safe):
            raise ValueError(
                f"use an address that begins with {plain}s://; plain {plain.upper()} goes only to loopback"
            )
        return url

    return AfterValidator(check)


def _one_word(command: str) -> str:
    if len(command.removeprefix("/").split()) != 1:
        raise ValueError('use one word, such as "/agent"')
    return "/" + command.removeprefix("/")


HttpsUrl = Annotated[str, _require_tls("http")]
WssUrl = Annotated[str, _require_tls("ws")]
SlashCommand = Annotated[str, AfterValidator(_one_word)]
