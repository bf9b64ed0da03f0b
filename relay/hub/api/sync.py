"""Handles the sync operation, which makes many participants' calls in one transaction."""

from relay.api import participants as api
from relay.api.base import MOST_IN_A_PAGE
from relay.errors import CallRefused
from relay.hub.api import notes, participants, streams
from relay.hub.api.callers import Caller
from relay.hub.api.handling import MAX_PAGE_CHARS, handles

_MAX_CHANGES = 1_000


def _apply(caller: Caller, request: api.Syncing) -> api.SyncedParticipant:
    """Make one participant's changes. Its inbox is left empty, for `add_reads` to fill."""
    participant = participants.join(caller, request)
    notes.acknowledge(caller, api.Acknowledge(participant=participant.id, notes=request.acknowledge))
    published = None
    if request.events:
        published = streams.publish(caller, api.PublishEvents(participant=participant.id, events=request.events))
    sent = [notes.send(caller, api.SendNote(participant=participant.id, **dict(note))) for note in request.notes]
    if request.leave:
        participant = participants.leave(caller, api.Leave(participant=participant.id))
    empty_inbox = api.Inbox(notes=[], more=False)
    return api.SyncedParticipant(participant=participant, published=published, sent=sent, inbox=empty_inbox)


@handles(api.Sync)
def apply_changes(caller: Caller, request: api.Sync) -> api.Synced:
    changes = sum(len(each.events) + len(each.notes) + len(each.acknowledge) for each in request.participants)
    if changes > _MAX_CHANGES:
        raise CallRefused("too_large", f"A sync may have {_MAX_CHANGES:,} events, notes and acknowledgements in all.")
    return api.Synced(participants=[_apply(caller, each) for each in request.participants], streams=[], receipts=[])


def add_reads(caller: Caller, request: api.Sync, synced: api.Synced) -> None:
    """Fill in a sync's inboxes, streams and receipts. They are not stored, so a repeated call reads them afresh.

    The inboxes and streams share one page. Once the result is too large, the remaining ones get no rows.
    """
    readers = len(request.participants) + len(request.streams)
    share = max(MOST_IN_A_PAGE // max(readers, 1), 1)
    size = 0
    for each in synced.participants:
        participant = participants.get_own(caller, each.participant.id)
        each.inbox = notes.inbox_of(caller, participant, after=0, limit=share if size < MAX_PAGE_CHARS else 0)
        size += len(each.inbox.model_dump_json())
    for followed in request.streams:
        participant = participants.get_visible(caller, followed.participant)
        events = streams.events_of(caller.tx, participant, followed.after, limit=share if size < MAX_PAGE_CHARS else 0)
        synced.streams.append(events)
        size += len(events.model_dump_json())
    synced.receipts = [notes.receipt(caller, api.GetReceipt(note=key)) for key in request.receipts]
