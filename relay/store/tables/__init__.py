"""The tables. Times are Unix seconds by the database's clock, except `written_at`, which is the platform's."""

from sqlmodel import SQLModel

from relay.store.columns import widen_integers
from relay.store.tables.api import Change, Event, Job, Note, Participant
from relay.store.tables.bindings import EXTERNAL, Binding, Channel, Grant, Mode, Role, Session, Thread, Verbosity
from relay.store.tables.posts import Content, File, Post, PostKind, PostState
from relay.store.tables.queue import (
    BY_AGENTS,
    DESK,
    HAND_OFF,
    JOB,
    REVIEW,
    Audit,
    Command,
    Gate,
    Receipt,
    ReceiptKind,
    State,
    WriteCheck,
)
from relay.store.tables.rooms import RoomMessage, RoomSeen
from relay.store.tables.tokens import Bridge, Inquiry, Secret, Token, TokenKind
from relay.store.tables.transcript import Decision, Said, Speaker
from relay.store.tables.turns import CutTurn, Errand, Request, Step, Turn, UncheckedFile

__all__ = [
    "BY_AGENTS",
    "DESK",
    "EXTERNAL",
    "HAND_OFF",
    "JOB",
    "REVIEW",
    "Audit",
    "Binding",
    "Bridge",
    "Change",
    "Channel",
    "Command",
    "Content",
    "CutTurn",
    "Decision",
    "Errand",
    "Event",
    "File",
    "Gate",
    "Grant",
    "Inquiry",
    "Job",
    "Mode",
    "Note",
    "Participant",
    "Post",
    "PostKind",
    "PostState",
    "Receipt",
    "ReceiptKind",
    "Request",
    "Role",
    "RoomMessage",
    "RoomSeen",
    "Said",
    "Secret",
    "Session",
    "Speaker",
    "State",
    "Step",
    "Thread",
    "Token",
    "TokenKind",
    "Turn",
    "UncheckedFile",
    "Verbosity",
    "WriteCheck",
]

widen_integers(SQLModel.metadata)
