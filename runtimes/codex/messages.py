"""What a session's listener receives: Codex's notifications and requests, and the adapter's own signals."""

from dataclasses import dataclass
from enum import Enum, auto

from runtimes.codex.records import PARSER
from runtimes.codex.records.notifications import NOTIFICATIONS, Activity, Notification
from runtimes.codex.records.requests import REQUESTS, RequestParams
from runtimes.jsonrpc import RequestId, Respond
from runtimes.records import Json, Malformed

# Any other request gets an error, which Codex also takes as a refusal.
_REFUSALS: dict[str, Json] = {
    "item/commandExecution/requestApproval": {"decision": "decline"},
    "item/fileChange/requestApproval": {"decision": "decline"},
    "item/permissions/requestApproval": {"permissions": {}},
    "item/tool/requestUserInput": {"answers": {}},
    "mcpServer/elicitation/request": {"action": "decline"},
}


class Signal(Enum):
    UNREADABLE = auto()  # a message that this session's result depends on could not be read
    OUTPUT_LOST = auto()  # a line could not be read, and it may have been any session's
    DISCONNECTED = auto()
    INTERRUPT = auto()
    NEVER_STARTED = auto()  # the prompt left Codex's queue without starting a turn


@dataclass(frozen=True, slots=True)
class UnreadableEnd:
    """A turn has ended, but its `turn/completed` could not be read."""

    thread_id: str
    error: Malformed


@dataclass(frozen=True, slots=True)
class ServerRequest:
    """A request from Codex, which waits until somebody responds."""

    id: RequestId
    method: str
    thread_id: str
    turn_id: str
    params: RequestParams | None  # None if the method is unknown, or its parameters are malformed
    respond: Respond

    @property
    def refusal(self) -> Json | None:
        return _REFUSALS.get(self.method)


Message = Notification | ServerRequest | UnreadableEnd | Signal


def id_in(params: object, key: str) -> str:
    """Return an id from parameters of any shape, so that even an unknown or malformed message can be routed."""
    value = params.get(key) if isinstance(params, dict) else None
    return value if isinstance(value, str) else ""


def parse_notification(method: str, params: object) -> Notification:
    """Return the notification as a record. Of an unknown kind, only the thread and the turn are kept."""
    if known := NOTIFICATIONS.get(method):
        return PARSER.parse(known, params, method)
    other = Activity if method.startswith(("item/", "turn/")) else Notification
    return other(thread_id=id_in(params, "threadId"), turn_id=id_in(params, "turnId") or None)


def parse_request(request_id: RequestId, method: str, params: object, respond: Respond) -> ServerRequest:
    known = REQUESTS.get(method)
    return ServerRequest(
        id=request_id,
        method=method,
        thread_id=id_in(params, "threadId"),
        turn_id=id_in(params, "turnId"),
        params=PARSER.parse_or_skip(known, params, method) if known else None,
        respond=respond,
    )
