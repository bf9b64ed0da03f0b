"""Merge `errand` and `inquiry` into `bridge_call`, which stores each task with named arguments."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from relay.store.columns import WHOLE, required

revision, down_revision = "0012", "0011"

_ERRANDS = """
    SELECT errand.*, session.bridge, binding.channel
    FROM errand JOIN session ON session.id = errand.session_id JOIN binding ON binding.id = errand.binding_id
    ORDER BY errand.id
"""
_SAME_IN_ERRANDS = (
    "bridge",
    "created_at",
    "life",
    "author",
    "channel",
    "thread",
    "source_key",
    "message_id",
    "mentions",
    "binding_id",
    "session_id",
)


def _task_of_errand(errand: sa.RowMapping) -> dict[str, Any]:
    args, tag = errand["args"], errand["tag"]
    runtime, _, reference = args.partition(" ")
    tasks: dict[str, dict[str, Any]] = {
        "steer": {
            "kind": "steer",
            "command": errand["command_id"],
            "tag": tag,
            "author": errand["author"],
            "text": args,
        },
        "model": {"kind": "list_models", "setting": "model", "choice": args},
        "effort": {"kind": "list_models", "setting": "effort", "choice": args},
        "skill": {"kind": "list_skills"},
        "diff": {"kind": "diff"},
        "get": {"kind": "get_file", "path": args, "even_if_unchecked": tag == "anyway"},
        "takeover": {"kind": "take_over", "terminal": args, "even_if_busy": tag == "anyway"},
        "fork": {"kind": "fork"},
        "recap": {"kind": "recap", "shows_terminal_turns": tag == "owner"},
        "watch": {"kind": "check_watch"},
        "sessions": {"kind": "list_sessions", "limit": 15},
        "switch": {"kind": "switch", "runtime": runtime, "reference": reference},
    }
    return tasks[errand["word"]]


def _call_of_errand(errand: sa.RowMapping) -> dict[str, Any]:
    return {name: errand[name] for name in _SAME_IN_ERRANDS} | {
        "control": errand["word"],
        "task": _task_of_errand(errand),
    }


def _call_of_inquiry(inquiry: sa.RowMapping) -> dict[str, Any]:
    call = {"bridge": inquiry["bridge"], "created_at": inquiry["created_at"]}
    if start := inquiry["start"]:
        call |= {"control": "start", "author": start["author"], "channel": start["channel"], "thread": start["thread"]}
        call["task"] = {
            "kind": "create_session",
            "agent": start["name"],
            "runtime": inquiry["runtime"],
            "directory": start["directory"],
            "access": "read-only" if start["read_only"] else "workspace",
            "worktree": start["worktree"],
        }
    elif inquiry["reference"]:
        call["task"] = {"kind": "check_session", "runtime": inquiry["runtime"], "reference": inquiry["reference"]}
    else:
        call["task"] = {"kind": "list_sessions", "runtime": inquiry["runtime"], "limit": 500}
    if result := inquiry["result"]:
        call["result"] = {"call" if name == "errand" else name: value for name, value in result.items()}
    return call


def upgrade() -> None:
    bridge_call = op.create_table(
        "bridge_call",
        sa.Column("id", WHOLE, primary_key=True),
        sa.Column("bridge", sa.String(), nullable=False),
        sa.Column("task", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.Float(), nullable=False),
        sa.Column("life", sa.String()),
        required("control", ""),
        required("author", ""),
        sa.Column("channel", sa.String()),
        sa.Column("thread", sa.String()),
        required("source_key", ""),
        sa.Column("message_id", sa.String()),
        required("mentions", []),
        sa.Column("binding_id", WHOLE, sa.ForeignKey("binding.id")),
        sa.Column("session_id", WHOLE, sa.ForeignKey("session.id")),
        sa.Column("result", sa.JSON()),
        sqlite_autoincrement=True,
    )
    connection = op.get_bind()
    errands = connection.execute(sa.text(_ERRANDS).columns(mentions=sa.JSON))
    calls = [_call_of_errand(errand) for errand in errands.mappings()]
    inquiries = connection.execute(sa.text("SELECT * FROM inquiry ORDER BY id").columns(start=sa.JSON, result=sa.JSON))
    calls += [_call_of_inquiry(inquiry) for inquiry in inquiries.mappings()]
    for call in calls:
        connection.execute(bridge_call.insert().values(call))
    op.drop_table("errand")
    op.drop_table("inquiry")
