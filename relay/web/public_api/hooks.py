"""Serve the triggers' webhooks."""

import asyncio
import re

from aiohttp import web

from relay.errors import CallRefused
from relay.hub.features.triggers import deliveries, running
from relay.protocol.http import TOKEN_REFUSED
from relay.web.calls import RELAY, answer, read_at_most

_STATUSES = {"queued": 202, "repeated": 200, "ignored": 200, "paused": 409, "too_frequent": 429}
_RETRY_SECONDS = 600


async def serve(request: web.Request) -> web.Response:
    """Take in one delivery. It is answered only once its command has been stored."""
    relay, trigger_id = request.app[RELAY], request.match_info["trigger"]
    no_such_trigger = CallRefused("not_found", "There is no such trigger. `relay trigger show` prints its address.")
    secret = await relay.store.run(running.secret_of, trigger_id) if re.fullmatch("[0-9a-f]{16}", trigger_id) else None
    if not secret:
        raise no_such_trigger
    body = await read_at_most(request, deliveries.MOST_BYTES)
    if not deliveries.is_authentic(request.headers, body, secret):
        ways = "GitHub's `X-Hub-Signature-256`, GitLab's `X-Gitlab-Token`, or `Authorization: Bearer SECRET`"
        raise CallRefused(TOKEN_REFUSED, f"The signature or the secret is missing or wrong. Send {ways}.")
    delivery = await asyncio.to_thread(deliveries.read, request.headers, body)
    receipt = await relay.store.run(running.receive, relay.dispatch.policy, trigger_id, secret, delivery)
    if not receipt:
        raise no_such_trigger
    response = answer(receipt, _STATUSES[receipt.outcome])
    if receipt.outcome == "too_frequent":
        response.headers["Retry-After"] = str(_RETRY_SECONDS)
    return response
