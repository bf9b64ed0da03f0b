"""The wording of what the relay itself says in chat. It is Markdown, so others' words go inside code marks."""

import re
import shlex
from collections.abc import Sequence

from relay.common.text import count, duration, excerpt, file_name, size
from relay.config import addresses
from relay.store.tables import Binding, Command, Role
from runtimes.base import Declined, Finished, Problem

_LONGEST_QUOTE = 2_500
NOBODYS_LABEL = "relay"  # This labels a post that is not about one particular agent.
POST_LINK = "post:"  # In a notice, a link to this and a post's key becomes that post's address when it is sent.


def person(actor: str) -> str:
    return f"@{actor}" if addresses.is_id(actor) else f"the {actor}"


def _ticks(text: str, fewest: int) -> str:
    """Return a run of backticks that is longer than any in the text."""
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    """Return the text as inline code, whatever backticks it contains, and never in the form of a hint."""
    if "`" not in text and re.match(r"/[a-z]+( |$)", text):
        return f"`` {text} ``"
    return f"{_ticks(text, 1)} {text} {_ticks(text, 1)}" if "`" in text else f"`{text}`"


def escaped(text: str) -> str:
    """Return one line of text so that Markdown shows it as it is."""
    return re.sub(r"([\\`*_\[\]<>~])", r"\\\1", text)


def hint(control: str) -> str:
    """Return a control, such as `/retry 12`, as a hint. It is posted in the form that works on its platform."""
    return "`" + control.replace("`", "'") + "`"


def short_code(text: str, length: int, if_empty: str = "") -> str:
    """Return the beginning of the text as one line of inline code."""
    return code(excerpt(text.replace("`", "'"), length) or if_empty)


def fenced(text: str, language: str = "") -> str:
    return f"{_ticks(text, 3)}{language}\n{text}\n{_ticks(text, 3)}"


def block(text: str, longest: int = _LONGEST_QUOTE) -> str:
    """Return the text as a code block. A long text is cut, and the block says so."""
    return fenced(text if len(text) <= longest else f"{text[:longest]}… ({len(text):,} characters in all)")


def link_to_post(label: str, key: str) -> str:
    return f"[{label}]({POST_LINK}{key})"


def paragraphs(*texts: str) -> str:
    """Join the texts that are not empty."""
    return "\n\n".join(filter(None, texts))


def bullets(lines: Sequence[str], most: int) -> str:
    """Return the lines as a list. If there are too many, the list ends by saying how many are left out."""
    shown = [f"- {line}" for line in lines[:most]]
    if len(lines) > most:
        shown.append(f"- and {len(lines) - most} more")
    return "\n".join(shown)


def no_agent(channel: str, author: str) -> str:
    return (
        "No agent is attached here. On the agent's machine, run: "
        f"`relay attach {shlex.quote(channel)} --last --owner {shlex.quote(addresses.without_platform(author))}`"
    )


def no_access(binding: Binding) -> str:
    way_on = f"To ask {person(binding.owner)} for it, write `/access {binding.name}`."
    return f"You do not have access to {binding.name}. {way_on}"


BY_A_GRANT = "by writing `/grant PERSON operator`, with a mention of you in place of PERSON."
# With text after it, this hint would be posted as a mere mention, which is what the person may just have tried.
AS_A_TASK = "To send it as a new task instead, put `/ask` before it."


def needs_role(binding: Binding, what: str, role: Role) -> str:
    owner = person(binding.owner)
    if role is Role.OWNER:
        return f"Only the owner may {what}. Ask {owner}."
    return (
        f"Only an operator or the owner may {what}. "
        "An operator is someone whom the agent's owner has given that right. "
        f"Ask {owner} to do it, or to give you the right {BY_A_GRANT}"
    )


def too_long(length: int, limit: int) -> str:
    return (
        f"Not run: it has {length:,} characters, and the limit is {limit:,}. Put the text in a file the agent can read."
    )


def too_many_files(number: int, limit: int) -> str:
    return f"Not run: it has {number} files, and the limit is {limit}. Send fewer, or an archive of them."


def file_too_big(name: str, limit: int) -> str:
    return f"Not run: `{file_name(name)}` is over the limit of {size(limit)}. Send a smaller file."


def queue_full(limit: int) -> str:
    return f"Not run: {limit} messages are already waiting, which is the limit. Send it again later, or `/cancel` some."


REPLY_IN_A_THREAD = "Not run: no agent is attached to this conversation. To reach a session, reply in its thread."
PICK_A_SESSION = f"{REPLY_IN_A_THREAD} To see each session's state and choose one, write `/sessions`."
REFUSED_IN_PUBLIC = "You do not have the access that this needs. To ask the agent's owner for it, write `/access`."
MAY_HAVE_MISSED = (
    "The relay was not connected for a while, and cannot read what was written here meanwhile. "
    "If a message from that time gets no answer, send it again."
)
RELAY_FAILED = "Nothing was done: the relay itself failed at this. Its log has the details for whoever runs it."
NO_TEXT = "Not run: the message has no text, and no file that the relay can fetch."
MISSED_CONTROL = "This control arrived while the relay was away, so it was not carried out. Send it again if you want."
EMPTY_ANSWER = "The agent finished without an answer."
FOLLOWING = (
    "The relay lost touch with this turn, and another program is using the agent's session. "
    "The outcome will be posted here once the turn ends or the session is free."
)
WAIT_ON_OLD_SESSION = "Earlier messages still wait for the old session. `/cancel all` drops every waiting message."
OVERFLOWED = (
    "The conversation has grown too long for the model, and compacting did not help. "
    "The owner can start a fresh one with `/new`."
)


def asked(author: str, text: str) -> str:
    return f"{person(author)} asked:\n{block(text)}"


def steered_too_late(command: Command) -> str:
    said = f"The turn had ended, so this runs by itself, as #{command.id}."
    return said if command.message_id else paragraphs(said, asked(command.author, command.text))


def not_delivered(text: str) -> str:
    said = "This was **not delivered**: the turn ended before the agent read it. Send it again if it still applies."
    return f"{said}\n{block(text)}"


STEERING_UNCERTAIN = "The agent may not have read what was added to this turn with `steer`."


def declined(request: Declined) -> str:
    said = f"Declined: the agent asked {request.request}, which cannot be answered from chat."
    return paragraphs(said, block(request.detail) if request.detail else "")


def failed(reason: str, last_words: str = "") -> str:
    return paragraphs(f"The turn failed. {reason}", f"Its last words:\n{block(last_words)}" if last_words else "")


def others_go_on(waiting: int) -> str:
    return f"{count(waiting, 'queued message')} will go on." if waiting else "Nothing is queued."


def interrupted(by: str | None, note: str, waiting: int | None) -> str:
    """If `waiting` is None, the notice says nothing of the queue."""
    queue = "" if waiting is None else others_go_on(waiting)
    return " ".join(filter(None, [f"Interrupted by {person(by)}." if by else "Interrupted.", note, queue]))


def run_again(command: Command) -> str:
    return f"To run it again, write `/retry {command.id}`."


def uncertain(known: str, note: str) -> str:
    return paragraphs(
        "The outcome is uncertain: the relay cannot tell whether this was finished. "
        f"{note or 'The relay stopped during this turn.'} This much is known:",
        block(known),
        "It may have done more than that, so it will not run again by itself.",
    )


def held(command: Command, age: float) -> str:
    return (
        f"This message is {duration(age)} old, so it was held in case you no longer want it. {choose('Run', command)}"
    )


def choose(run: str, command: Command) -> str:
    return f"Choose {run} or Skip, or write `/retry {command.id}` or `/cancel {command.id}`."


def quiet(seconds: float) -> str:
    return f"No sign of life for {duration(seconds)}. The turn has not ended, and goes on unless you stop it."


def retrying(problem: Problem) -> str:
    return f"The model is not answering, and the agent is retrying by itself. {problem.message}"


def branched(turns: int) -> str:
    return (
        f"The session's history has branched: this turn does not follow on from {count(turns, 'other turn')}. "
        "That happens when a terminal has the session too. Quit it there; the next turn continues whichever wrote last."
    )


def own_turn(result: Finished) -> str:
    if result.problem:
        return f"The agent went on by itself, and that turn failed. {result.problem.message}"
    return paragraphs("*The agent went on by itself:*", result.answer.strip() or EMPTY_ANSWER)


STAYS_QUEUED = "The agent is paused. Queued messages are kept, and go on by themselves once this clears."


def paused(problem: Problem) -> str:
    return f"{problem.message} {STAYS_QUEUED}"


def next_try(seconds: float) -> str:
    return f"The next try is in {duration(seconds)}, and an operator can try at once with `/resume`."


def permissions_now(before: str, now: str) -> str:
    return f"The session's permissions have changed. The agent may now: {now}." if before else f"The agent may: {now}."
