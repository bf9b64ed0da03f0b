"""Define what the HTTP handlers share: the running relay, reading a request, and answering in JSON."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import to_jsonable_python

from platforms.base import Diagnoses, Link, Platform, PlatformError
from relay.common.redact import redact
from relay.config.room_notation import NAME_RULE, qualify
from relay.errors import CODES, CallRefused, RelayError, UsageError
from relay.hub.dispatch.service import Dispatch
from relay.installation.installation import Installation
from relay.room.platform import NotListening, RoomPlatform
from relay.store.database import Store
from relay.web.limits import Limiter, TooFrequent
from runtimes.base import AgentLost, Blocked, Runtime

MAX_BODY_BYTES = 2**20
Id = Annotated[int, Field(ge=0, lt=2**53)]
Key = Annotated[str, Field(pattern=r"^[\w.:-]+$", max_length=100)]
_STATUSES = {code: status for status, codes in CODES.items() for code in codes}
_STATUSES |= {"bridge_in_use": 409, "protocol_mismatch": 426, "agent_lost": 502}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


@dataclass(frozen=True)
class Relay:
    """The parts of a running hub that handlers and background workers use."""

    installation: Installation
    store: Store
    room: RoomPlatform
    platforms: Mapping[str, Platform]
    runtimes: Mapping[str, Runtime]
    rejected: Mapping[str, str]  # For each chat service that will not connect, the reason.
    stopping: asyncio.Event
    dispatch: Dispatch

    @property
    def platforms_on(self) -> list[str]:
        return [name for name in self.platforms if name not in self.rejected]

    @property
    def links(self) -> dict[str, Link]:
        return {name: each.link for name, each in self.platforms.items() if isinstance(each, Diagnoses)}


RELAY = web.AppKey("relay", Relay)
API_LIMITER = web.AppKey("api_limiter", Limiter)
# A caller decides how long their body takes to arrive, so their access is checked again once it has.
CHECK_AGAIN: web.RequestKey[Callable[[web.Request], Awaitable[None]]] = web.RequestKey("check_again")


class Fields(BaseModel):
    """The base of a request's fields. An unknown field is refused."""

    model_config = ConfigDict(extra="forbid", defer_build=True)


F = TypeVar("F", bound=Fields)


async def read(request: web.Request, fields: type[F]) -> F:
    """Parse a request's fields: from the body of a POST, and otherwise from the query and the path."""
    try:
        if request.method == "POST":
            body = await read_at_most(request, MAX_BODY_BYTES)
            if check_again := request.get(CHECK_AGAIN):
                await check_again(request)
            return fields.model_validate_json(body)
        in_path = {name: value for name, value in request.match_info.items() if name in fields.model_fields}
        return fields.model_validate({**request.query, **in_path})
    except ValidationError as error:
        raise first_fault(error) from None


def first_fault(error: ValidationError) -> UsageError:
    """Return an error that names the first wrong field."""
    first = error.errors()[0]
    field = ".".join(map(str, first["loc"])) or "the body"
    return UsageError(f"`{field}` is wrong: {first['msg']}.")


async def read_at_most(request: web.Request, limit: int) -> bytes:
    """Return the request's body, or refuse it if it has more than `limit` bytes."""
    with contextlib.suppress(web.HTTPRequestEntityTooLarge):
        if (request.content_length or 0) <= limit:
            return await request.clone(client_max_size=limit + 1).read()
    raise CallRefused("too_large", f"The request is over the limit of {limit:,} bytes. Send less.")


def bearer_of(request: web.Request) -> str:
    """Return the request's bearer token, or an empty string."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def room_of(request: web.Request) -> str:
    """Return the channel id of the room that the path names."""
    if not (channel := qualify(request.match_info["room"])):
        raise UsageError(f"That cannot name a room. {NAME_RULE}.")
    return channel


def answer(value: object, status: int = 200) -> web.Response:
    return web.json_response(to_jsonable_python(value), status=status)


def refusal(code: str, message: str) -> web.Response:
    """Return an error response, with the status that belongs to the code. Secrets in the message are masked."""
    response = answer({"code": code, "error": redact(message)}, _STATUSES[code])
    response.headers.update(_HEADERS.get(response.status, {}))
    return response


@web.middleware
async def explain_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Turn each expected failure of a handler into an error response."""
    try:
        return await handler(request)
    except TooFrequent as error:
        response = refusal(error.code, str(error))
        response.headers["Retry-After"] = str(error.retry_after)
        return response
    except web.HTTPRequestEntityTooLarge:
        return refusal("too_large", f"The request is over the limit of {MAX_BODY_BYTES:,} bytes. Send less.")
    except NotListening as error:
        return refusal("unavailable", str(error))
    except ConnectionResetError:
        return refusal("malformed", "The request was cut off. Send it again.")
    except AgentLost as error:
        return refusal("agent_lost", f"The agent stopped: {error}")
    except (RelayError, PlatformError, Blocked) as error:
        return refusal(error.code if isinstance(error, RelayError) else "refused", str(error))
