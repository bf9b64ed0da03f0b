"""Every hint that the bot can post works when it is typed as shown, on Slack and on Discord."""

import pytest

from relay.hub.controls import CONTROLS
from relay.hub.core.hints import Hints
from tests.support import hints
from tests.support.loopback import until

# A control says this if it was not understood. It may well have nothing to act on.
NOT_UNDERSTOOD = ("no such control", " takes ", "Write `/start", "which agent", "mention one person")


def kinds_for(hint):
    """Return the receipts that show a hint to have been understood."""
    word = hint[1:].split()[0]
    if word == "ask":
        return ["accepted"]
    is_for_a_direct_conversation = word in ("pick", "mute", "unmute")
    return ["control", "refused"] if is_for_a_direct_conversation else ["control"]


class Shown:
    """Stands for a platform whose mention has been read from one of the bot's real posts."""

    def __init__(self, mention):
        self._mention, self.command = mention, ""

    async def mention(self):
        return self._mention


@pytest.mark.parametrize("in_a_thread", [False, True], ids=["channel", "thread"])
@pytest.mark.parametrize("service", ["slack", "discord"])
async def test_every_hint_works_as_shown(rig, service, in_a_thread):
    # This reads all the source, which would stall the loopback servers if they were in use.
    every_hint = hints.every_hint("codex", "<@UMEMBER>" if service == "slack" else "<@202>")
    every_hint.sort(key=lambda hint: hint == "/detach")
    chat = rig.use(getattr(rig, service))
    chat.rates = None
    await rig.start(admins=["slack:UOWNER", "discord:201"])
    paused = await (await chat.mention("/pause")).reply("/resume")
    platform = Shown(paused.partition("`")[2].partition(" /resume")[0])
    colleagues_thread = await chat.say("lunch?") if in_a_thread else None

    failed = {}
    for hint in every_hint:
        shown = (await Hints(CONTROLS).as_typed(platform, f"`{hint}`")).strip("`")
        assert not shown.startswith("/"), "Slack's client would keep it for itself"
        said = await chat.say(shown, thread=colleagues_thread)
        receipt = f"SELECT kind, reason FROM receipt WHERE source_key = '{said.id}'"
        ((kind, reason),) = await until(lambda receipt=receipt: rig.query(receipt))
        if kind not in kinds_for(hint):
            failed[shown] = f"{kind}: {reason}"
        elif any(words in reason for words in NOT_UNDERSTOOD):
            failed[shown] = reason

    assert len(every_hint) > len(CONTROLS)
    assert failed == {}
