"""Downloads a file from a chat service's file host."""

import aiohttp

from platforms.base import RateLimited, Refused, Unreachable
from platforms.settings import proxy_for

_TIMEOUT = aiohttp.ClientTimeout(total=120, sock_connect=20, sock_read=20)


async def download(url: str, most_bytes: int, headers: dict[str, str] | None = None) -> tuple[bytes, str]:
    """Return a file's bytes and content type.

    Redirects are not followed, since the caller has checked only this host.
    """
    try:
        async with aiohttp.request(
            "GET", url, headers=headers, allow_redirects=False, proxy=proxy_for(url), timeout=_TIMEOUT
        ) as response:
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
            return bytes(data), response.content_type
    except (aiohttp.ClientError, OSError) as error:
        raise Unreachable(f"its host could not be reached ({type(error).__name__})") from None
