"""The tables. Times are Unix seconds by the database's clock, except `written_at`, which is the platform's."""

from sqlmodel import SQLModel

from relay.store.columns import widen_integers
from relay.store.tables.api import Change, Event, Job, Note, Participant
from relay.store.tables.bindings import EXTERNAL, Binding, Channel, Grant, Mode, Role, Session, Thread, Verbosity
from relay.store.tables.branches import KnownBranch
from relay.store.tables.bridge_calls import PendingCall
from relay.store.tables.budgets import Budget, BudgetHold, Period, Unit
from relay.store.tables.changes import TurnChanges
from relay.store.tables.conversations import AwaitedReply, MutedThread, PastePiece
from relay.store.tables.origins import Origin
from relay.store.tables.permissions import Allowance, AllowanceUse, ModeChoice, TurnPermissions
from relay.store.tables.platform_records import PlatformRecord
from relay.store.tables.posts import Content, File, Post, PostKind, PostState
from relay.store.tables.queue import (
    Audit,
    Command,
    CommandContext,
    CommandWait,
    Gate,
    Reaction,
    Receipt,
    ReceiptKind,
    State,
    WriteCheck,
)
from relay.store.tables.reading import RoomRead, RoomSeen
from relay.store.tables.rooms import RoomDetails, RoomMessage
from relay.store.tables.schedules import Schedule, ScheduledRun
from relay.store.tables.search import SearchEntry, SearchSession
from relay.store.tables.shipments import Shipment
from relay.store.tables.skills import SkillRun
from relay.store.tables.status_cards import StatusCard
from relay.store.tables.summaries import ProjectSummary
from relay.store.tables.teams import BrakeCount, Briefing, CountedTurn, Decision, Delegation
from relay.store.tables.terminals import FollowedTurn, ListedSession, Mute, OpenTerminal
from relay.store.tables.tokens import Bridge, Secret, Token, TokenKind
from relay.store.tables.transcript import Said, Speaker
from relay.store.tables.triggers import Trigger, TriggeredRun
from relay.store.tables.turns import CutTurn, Request, Step, Turn, UncheckedFile
from relay.store.tables.undos import UndoRequest
from relay.store.tables.voice_notes import VoiceNote

__all__ = [
    "EXTERNAL",
    "Allowance",
    "AllowanceUse",
    "Audit",
    "AwaitedReply",
    "Binding",
    "BrakeCount",
    "Bridge",
    "Briefing",
    "Budget",
    "BudgetHold",
    "Change",
    "Channel",
    "Command",
    "CommandContext",
    "CommandWait",
    "Content",
    "CountedTurn",
    "CutTurn",
    "Decision",
    "Delegation",
    "Event",
    "File",
    "FollowedTurn",
    "Gate",
    "Grant",
    "Job",
    "KnownBranch",
    "ListedSession",
    "Mode",
    "ModeChoice",
    "Mute",
    "MutedThread",
    "Note",
    "OpenTerminal",
    "Origin",
    "Participant",
    "PastePiece",
    "PendingCall",
    "Period",
    "PlatformRecord",
    "Post",
    "PostKind",
    "PostState",
    "ProjectSummary",
    "Reaction",
    "Receipt",
    "ReceiptKind",
    "Request",
    "Role",
    "RoomDetails",
    "RoomMessage",
    "RoomRead",
    "RoomSeen",
    "Said",
    "Schedule",
    "ScheduledRun",
    "SearchEntry",
    "SearchSession",
    "Secret",
    "Session",
    "Shipment",
    "SkillRun",
    "Speaker",
    "State",
    "StatusCard",
    "Step",
    "Thread",
    "Token",
    "TokenKind",
    "Trigger",
    "TriggeredRun",
    "Turn",
    "TurnChanges",
    "TurnPermissions",
    "UncheckedFile",
    "UndoRequest",
    "Unit",
    "Verbosity",
    "VoiceNote",
    "WriteCheck",
]

widen_integers(SQLModel.metadata)
