"""What the page's calls share: the running relay, reading a request, and answering in JSON."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import to_jsonable_python

from platforms.base import Diagnoses, Link, Platform, PlatformError
from relay.errors import Conflict, RelayError, UsageError
from relay.installation import Installation
from relay.redact import redact
from relay.room.notation import NAME_RULE, qualify
from relay.room.platform import NotListening, RoomPlatform
from relay.store.database import Store, StoreUnavailable
from runtimes.base import AgentLost, Blocked, Runtime

MAX_BODY_BYTES = 2**20
Id = Annotated[int, Field(ge=0, lt=2**53)]
Key = Annotated[str, Field(pattern=r"^[\w.:-]{1,100}$")]


@dataclass(frozen=True)
class Relay:
    installation: Installation
    store: Store
    room: RoomPlatform
    platforms: Mapping[str, Platform]
    runtimes: Mapping[str, Runtime]
    rejected: Mapping[str, str]  # chat service -> why it will not connect
    stopping: asyncio.Event

    @property
    def links(self) -> dict[str, Link]:
        return {name: each.link for name, each in self.platforms.items() if isinstance(each, Diagnoses)}


RELAY = web.AppKey("relay", Relay)


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid")


F = TypeVar("F", bound=Fields)


async def read(request: web.Request, fields: type[F]) -> F:
    """From the body of a POST, or else from the query and the path."""
    try:
        if request.method == "POST":
            if (request.content_length or 0) > MAX_BODY_BYTES:
                raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, request.content_length or 0)
            return fields.model_validate_json(await request.read())
        in_path = {name: value for name, value in request.match_info.items() if name in fields.model_fields}
        return fields.model_validate({**request.query, **in_path})
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"`{'.'.join(map(str, first['loc'])) or 'the body'}` is wrong: {first['msg']}.") from None


def room_of(request: web.Request) -> str:
    if not (channel := qualify(request.match_info["room"])):
        raise UsageError(f"That cannot name a room. {NAME_RULE}.")
    return channel


def answer(value: object, status: int = 200) -> web.Response:
    return web.json_response(to_jsonable_python(value), status=status)


@web.middleware
async def explain_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPRequestEntityTooLarge:
        return answer({"error": f"The request is over the limit of {MAX_BODY_BYTES:,} bytes. Send less."}, 413)
    except (StoreUnavailable, NotListening) as error:
        return answer({"error": str(error)}, 503)
    except AgentLost as error:
        return answer({"error": redact(f"The agent stopped: {error}")}, 502)
    except (RelayError, PlatformError, Blocked) as error:
        status = 400 if isinstance(error, UsageError) else 409 if isinstance(error, Conflict) else 422
        return answer({"error": redact(str(error))}, status)
