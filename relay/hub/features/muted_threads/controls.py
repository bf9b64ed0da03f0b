"""`mute` makes a thread's replies need a mention, and `unmute` ends that.

In a direct conversation, the same words are the terminal feature's, and concern its alerts.
"""

from relay.common.text import duration, parse_duration
from relay.errors import UsageError
from relay.hub.control_kit import ArgKind, ControlCall, Scope, control, optional
from relay.hub.core.buttons import ForSession
from relay.store.database import Transaction
from relay.store.queries import commands
from relay.store.tables import MutedThread, Role

_LONGEST_SECONDS = 365 * 86400
_MUTED = "its thread is muted, and it does not mention the bot. `unmute` there ends that"


def why_unheard(tx: Transaction, channel: str, thread: str) -> str | None:
    """Return the reason for ignoring a reply that has no mention, if its thread is muted."""
    sql = "SELECT 1 FROM muted_thread WHERE channel = :channel AND thread = :thread AND (until IS NULL OR until > :now)"
    return _MUTED if tx.value(sql, channel=channel, thread=thread, now=tx.now) else None


def prune(tx: Transaction, before: float) -> None:
    tx.rows("DELETE FROM muted_thread WHERE until < :before", before=before)


def _thread_meant(call: ControlCall) -> str:
    if call.is_direct:
        raise UsageError(
            f"Nothing was done: in a direct conversation, `/{call.word}` is for the alerts about your own terminals."
        )
    thread = call.message.thread if call.message else call.thread
    if not thread:
        raise UsageError(f"Nothing was done: write `/{call.word}` as a reply in the thread that you mean.")
    return thread


def _seconds_in(args: str) -> float:
    try:
        seconds = parse_duration(args.lower().removeprefix("for"))
    except ValueError:
        raise UsageError("Nothing was muted. Write `/mute`, or `/mute 2h` to mute this thread for two hours.") from None
    if not 1 <= seconds <= _LONGEST_SECONDS:
        raise UsageError("Nothing was muted: the time must be between a second and a year.")
    return seconds


@control(
    "mute",
    Role.MEMBER,
    "talk in this thread without prompting the agent",
    args=optional(ArgKind.WORDS, "DURATION"),
    scope=Scope.CHANNEL_ONLY,
    button=ForSession,  # The button under an alert has this word too.
    rare=True,
)
def mute(call: ControlCall) -> str:
    thread = _thread_meant(call)
    seconds = _seconds_in(call.args) if call.args else None
    call.tx.merge(MutedThread(channel=call.channel, thread=thread, until=call.tx.now + seconds if seconds else None))
    call.tx.flush()
    how_long = f" for {duration(seconds)}" if seconds else ""
    return f"This thread is muted{how_long}: a reply reaches me only if it mentions me. `/unmute` ends that."


@control("unmute", Role.MEMBER, "let replies here prompt the agent again", scope=Scope.CHANNEL_ONLY, rare=True)
def unmute(call: ControlCall) -> str:
    thread = _thread_meant(call)
    was_muted = why_unheard(call.tx, call.channel, thread)
    if row := call.tx.get(MutedThread, (call.channel, thread)):
        call.tx.delete(row)
        call.tx.flush()
    if not was_muted:
        return "This thread is not muted."
    if commands.id_from_message(call.tx, call.channel, thread):
        return "This thread is no longer muted: replies reach me without a mention."
    return "This thread is no longer muted. It did not begin with a task for me, so a reply still needs to mention me."
