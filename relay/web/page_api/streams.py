"""Serve the page's view of the API's participants. The server imports this module at its first request."""

from aiohttp import web

from relay.api.base import Id as ParticipantId
from relay.hub.api import operator_view
from relay.web.calls import RELAY, Fields, Id, answer, read


class _StreamQuery(Fields):
    participant: ParticipantId
    after: Id | None = None


async def serve(request: web.Request) -> web.Response:
    """List the participants, or show the one that the path names."""
    store = request.app[RELAY].store
    if not request.match_info:
        return answer(await store.run(operator_view.list_participants, request.app[RELAY].dispatch.open_sessions))
    query = await read(request, _StreamQuery)
    return answer(await store.run(operator_view.show_participant, query.participant, query.after))
