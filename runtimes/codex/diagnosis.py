"""Check that the installed Codex is logged in, and still has the methods that the relay calls."""

import json
import os
import tempfile
from pathlib import Path

from runtimes.codex.history import ADVICE
from runtimes.codex.records import PARSER
from runtimes.codex.records.responses import Account
from runtimes.codex.records.schema import ClientRequests
from runtimes.codex.server import AppServer
from runtimes.program import Program

_SCHEMA_FILE = "ClientRequest.json"
_UNREADABLE_SCHEMA = "The relay cannot read this Codex's list of methods. Update Codex, or else the relay."

METHODS = {
    "account/read",
    "config/read",
    "config/value/write",
    "model/list",
    "skills/list",
    "thread/backgroundTerminals/clean",
    "thread/backgroundTerminals/list",
    "thread/backgroundTerminals/terminate",
    "thread/compact/start",
    "thread/delete",
    "thread/fork",
    "thread/goal/clear",
    "thread/inject_items",
    "thread/list",
    "thread/loaded/list",
    "thread/queue/add",
    "thread/queue/delete",
    "thread/queue/list",
    "thread/queue/start",
    "thread/read",
    "thread/resume",
    "thread/settings/update",
    "thread/start",
    "thread/turns/list",
    "thread/unsubscribe",
    "turn/interrupt",
    "turn/start",
    "turn/steer",
}


async def check_login(server: AppServer) -> str:
    """Return what is wrong with the login, or an empty text."""
    config = await server.read_config()
    provider = (config.model_providers or {}).get(config.model_provider or "")
    if provider and provider.env_key and not os.environ.get(provider.env_key):
        return f"Its model provider needs the variable {provider.env_key}. Set it where the relay runs."
    login = await server.fetch("account/read", Account)
    if login.requires_openai_auth and not login.account:
        return f"Codex is not logged in. {ADVICE.to_log_in}"
    return ""


async def check_methods(program: Program) -> str:
    """Return which of the relay's methods this Codex lacks, or an empty text."""
    with tempfile.TemporaryDirectory() as folder:
        await program.output("app-server", "generate-json-schema", "--experimental", "--out", folder)
        try:
            schema = json.loads(Path(folder, _SCHEMA_FILE).read_bytes())
        except (OSError, ValueError):
            return _UNREADABLE_SCHEMA
    requests = PARSER.parse_or_skip(ClientRequests, schema, _SCHEMA_FILE)
    if requests is None:
        return _UNREADABLE_SCHEMA
    missing = set(METHODS)
    for request in requests.one_of:
        missing -= set(request.properties.method.enum)
    return f"This Codex lacks {', '.join(sorted(missing))}. Update it, or else the relay." if missing else ""
