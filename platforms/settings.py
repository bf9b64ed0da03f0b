"""Kinds of setting that every chat service has, and the proxy that goes with an address."""

import ipaddress
from typing import Annotated
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from pydantic import AfterValidator


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def proxy_for(url: str) -> str | None:
    return None if is_loopback(url) or proxy_bypass(urlsplit(url).hostname or "") else getproxies().get("https")


def _keeping_tokens_private(plain: str) -> AfterValidator:
    def check(url: str) -> str:
        parts = urlsplit(url)
        if not (parts.hostname and (parts.scheme == f"{plain}s" or (parts.scheme == plain and is_loopback(url)))):
            raise ValueError(
                f"use an address that begins with {plain}s://; plain {plain.upper()} goes only to loopback"
            )
        return url

    return AfterValidator(check)


def _one_word(command: str) -> str:
    if len(command.removeprefix("/").split()) != 1:
        raise ValueError('use one word, such as "/agent"')
    return "/" + command.removeprefix("/")


HttpsUrl = Annotated[str, _keeping_tokens_private("http")]
WssUrl = Annotated[str, _keeping_tokens_private("ws")]
SlashCommand = Annotated[str, AfterValidator(_one_word)]
