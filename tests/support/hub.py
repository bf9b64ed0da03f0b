"""The hub's functions on a real store, with a clock that the test moves and no process."""

import uuid

from sqlmodel import select

from platforms.base import ChannelInfo, Invocation, Message, Place
from relay.hub.bindings import lifecycle
from relay.hub.core.access import LOCAL_OPERATOR, Policy
from relay.hub.dispatch import leases, starts
from relay.hub.inbound import intake, invocations
from relay.protocol.messages import LOCAL_BRIDGE, Poll, Start
from relay.store.database import Store
from runtimes.base import SessionInfo

POLICY = Policy(frozenset(), stale_after=3600)


class Hub:
    def __init__(self, path):
        self.now = 1000.0
        self.store = Store(path, lambda: self.now)
        self.run = self.store.run_now
        self.attach()

    def slash(self, text, token=None, policy=POLICY):
        invocation = Invocation(str(uuid.uuid4()), Place("slack:C1"), "slack:UOWNER", text, token=token)
        return self.run(invocations.invoke, policy, invocation, intake.Arrival()).text

    def attach(self):
        channel, info = ChannelInfo("slack:C1", "#dev"), SessionInfo("reference", "/project", "read")
        self.run(
            lifecycle.attach, LOCAL_OPERATOR, channel, runtime="codex", info=info, name="codex", owner="slack:UOWNER"
        )

    def message(self, key, text="work", author="slack:UOWNER", **fields):
        return Message("slack:C1", key, author, self.now, text, mentions_bot=True, **fields)

    def receive(self, *args, **fields):
        self.run(intake.receive, POLICY, self.message(*args, **fields), intake.Arrival())

    def claim(self, holder="first"):
        return self.run(leases.serve, POLICY, Poll(LOCAL_BRIDGE, holder))[0].assignments

    def start(self, assignment):
        return self.run(starts.start, POLICY, Start(assignment.lease, "/project", "read"))

    def all(self, column):
        return self.run(lambda tx: tx.exec(select(column).order_by(*column.table.primary_key)).all())
