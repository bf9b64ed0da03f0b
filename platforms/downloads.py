"""Downloads a file from a chat service's file host."""

from collections.abc import Callable
from urllib.parse import urljoin

import aiohttp

from platforms.base import RateLimited, Refused, Unreachable
from platforms.settings import proxy_for

_TIMEOUT = aiohttp.ClientTimeout(total=120, sock_connect=20, sock_read=20)
_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 3


async def download(
    url: str,
    most_bytes: int,
    headers: dict[str, str] | None = None,
    may_follow: Callable[[str], bool] = lambda url: False,
    *,
    may_hand_on: bool = False,
) -> tuple[bytes, str]:
    """Return a file's bytes and content type.

    A redirect is followed only to an address that `may_follow` accepts, since the headers are sent there too. If the
    host is known to hand downloads on to others, set `may_hand_on`: those are followed without the headers.
    """
    try:
        for _ in range(1 + _MOST_REDIRECTS):
            async with aiohttp.request(
                "GET", url, headers=headers, allow_redirects=False, proxy=proxy_for(url), timeout=_TIMEOUT
            ) as response:
                if response.status not in _REDIRECTS or "Location" not in response.headers:
                    return await _read(response, most_bytes), response.content_type
                url = _target_of(response)
            if may_hand_on and url.startswith("https://"):
                headers = None
            elif not may_follow(url):
                raise Refused(f"its host answered {response.status}, and pointed to another host")
    except (aiohttp.ClientError, OSError) as error:
        raise Unreachable(f"its host could not be reached ({type(error).__name__})") from None
    raise Refused(f"its host redirected more than {_MOST_REDIRECTS} times")


def _target_of(redirect: aiohttp.ClientResponse) -> str:
    try:
        return urljoin(str(redirect.url), redirect.headers["Location"])
    except ValueError:
        raise Refused("its host redirected to something that is not an address") from None


async def _read(response: aiohttp.ClientResponse, most_bytes: int) -> bytes:
    if response.status == 429:
        raise RateLimited(5)
    if response.status >= 500:
        raise Unreachable(f"its host answered {response.status}")
    if response.status != 200:
        raise Refused(f"its host answered {response.status}")
    data = bytearray()
    async for chunk in response.content.iter_any():
        data += chunk
        if len(data) > most_bytes:
            raise Refused(f"it has more than {most_bytes:,} bytes")
    return bytes(data)
