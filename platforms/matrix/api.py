"""Calls a homeserver's client API, and keeps the bot's events within the server's rate limit."""

import contextlib
import re
from typing import Any
from urllib.parse import quote

from yarl import URL

from platforms import downloads, http
from platforms.base import BadCredentials, PlatformError, RateLimited, Refused, Unreachable, Upload
from platforms.http import Json
from platforms.matrix import ids
from platforms.matrix.settings import TOKEN, Settings
from platforms.pacing import Budget

_BURST = 8  # Synapse allows ten events at once. Two are left for joining or making a room.
_KEPT_FOR_ANSWERS = 3
_UPLOAD_SECONDS = 180
_REJECTED = f"The homeserver rejected {TOKEN}. Logging out ends a token. Run `relay init` to log in again."


class MatrixRefused(Refused):
    """The homeserver's own refusal, with its HTTP status and its code."""

    def __init__(self, answer: http.Answer) -> None:
        self.status, self.code = answer.status, answer.body["errcode"]
        super().__init__(f"The homeserver answered: {str(answer.body.get('error') or self.code).rstrip('.')}")


def _address(settings: Settings, path: str, *parts: str) -> URL:
    """Return the address of a path. Each `{}` in it stands for one of the parts, which may have any character."""
    path = path.format(*(quote(each, safe="") for each in parts))
    prefix = "" if path.startswith("/") else "/_matrix/client/v3/"
    return URL(f"{str(URL(str(settings.homeserver))).rstrip('/')}{prefix}{path}", encoded=True)


def _result_of(answer: http.Answer) -> Json:
    if answer.status == 200:
        return answer.body
    if answer.status == 429:
        wait = answer.headers.get("Retry-After", "")
        raise RateLimited(int(wait) if wait.isdecimal() else answer.body.get("retry_after_ms", 5000) / 1000)
    if "errcode" not in answer.body:
        raise Unreachable(f"`homeserver` under [matrix] answered {answer.status}, and not as a homeserver does")
    if answer.status == 401:
        raise BadCredentials(_REJECTED)
    raise MatrixRefused(answer)


async def _check_address(client: http.Client, settings: Settings) -> None:
    """Raise unless the address is a homeserver's. A server's name is often only a web site that points to one."""
    if "versions" in (await client.call("GET", _address(settings, "/_matrix/client/versions"))).body:
        return
    pointer = (await client.call("GET", _address(settings, "/.well-known/matrix/client"))).body
    with contextlib.suppress(LookupError, TypeError):
        raise Refused(
            f"{settings.homeserver} says that its homeserver is {pointer['m.homeserver']['base_url']}. Use that."
        )
    raise Refused(f"{settings.homeserver} is not a Matrix homeserver. Check `homeserver` under [matrix].")


async def log_in(settings: Settings, user: str, password: str) -> str:
    """Return an access token for a new device of this account."""
    client = http.Client("The homeserver")
    request = {
        "type": "m.login.password",
        "identifier": {"type": "m.id.user", "user": user if ":" in user else user.removeprefix("@")},
        "password": password,
        "initial_device_display_name": "Agent Relay",
    }
    try:
        await _check_address(client, settings)
        return str(_result_of(await client.call("POST", _address(settings, "login"), json=request))["access_token"])
    except MatrixRefused as refusal:
        raise BadCredentials(f"{refusal}. If it takes no passwords, paste a token instead.") from None
    finally:
        await client.close()


class Api:
    def __init__(self, settings: Settings, token: str) -> None:
        self._settings = settings
        self._headers = {"Authorization": f"Bearer {token}"}
        self._is_well_formed = token.isascii() and token.isprintable()
        self._bot = ""
        self.client = http.Client("The homeserver", self._headers)
        self.budget = Budget(settings.events_a_second, _BURST, _KEPT_FOR_ANSWERS)

    async def call(self, method: str, path: str, *parts: str, query: Json | None = None, **options: Any) -> Json:
        """Return the answer to a call. `options` are those of `http.Client.call`."""
        if not self._is_well_formed:
            raise BadCredentials(_REJECTED)
        address = _address(self._settings, path, *parts)
        address = address.with_query({name: each for name, each in (query or {}).items() if each is not None})
        return _result_of(await self.client.call(method, address, **options))

    async def get_if_there(self, path: str, *parts: str) -> Json | None:
        """Return something that may not exist, or that the bot may not be allowed to see."""
        try:
            return await self.call("GET", path, *parts)
        except MatrixRefused:
            return None

    async def event(self, room: str, event_id: str) -> Json | None:
        """Return an event. Anyone can name one, and at an overlong id the server would hang up as if it were down."""
        if not re.fullmatch(ids.EVENT, event_id):
            return None
        return await self.get_if_there("rooms/{}/event/{}", room, event_id)

    async def state(self, room: str, kind: str, key: str = "") -> Json:
        return await self.get_if_there("rooms/{}/state/{}/{}", room, kind, key) or {}

    async def bot(self, *, afresh: bool = False) -> str:
        """Return the bot's own id."""
        if afresh or not self._bot:
            try:
                self._bot = (await self.call("GET", "account/whoami"))["user_id"]
            except (Unreachable, Refused, KeyError) as error:
                await _check_address(self.client, self._settings)
                raise error if isinstance(error, PlatformError) else BadCredentials(_REJECTED) from None
        return self._bot

    async def send(self, path: str, *parts: str, content: Json) -> str:
        """Make an event, and return its id. The caller has taken it from the budget."""
        try:
            return str((await self.call("PUT", path, *parts, json=content))["event_id"])
        except RateLimited as limited:
            self.budget.hold_off(limited.retry_after)
            raise
        except KeyError:
            raise Unreachable("The homeserver's answer named no event") from None

    async def upload(self, upload: Upload, content_type: str) -> str:
        """Store a file on the homeserver, and return its `mxc://` address."""
        answer = await self.call(
            "POST",
            "/_matrix/media/v3/upload",
            query={"filename": upload.name},
            data=upload.data,
            headers={"Content-Type": content_type},
            seconds=_UPLOAD_SECONDS,
        )
        return str(answer["content_uri"])

    async def download(self, source: str, most_bytes: int) -> bytes:
        if not (found := re.fullmatch(rf"mxc://({ids.SERVER})/([A-Za-z0-9_-]+)", source)):
            raise Refused("it is not kept on a homeserver")
        address = _address(self._settings, "/_matrix/client/v1/media/download/{}/{}", *found.groups())
        return (await downloads.download(str(address), most_bytes, self._headers, may_hand_on=True))[0]
