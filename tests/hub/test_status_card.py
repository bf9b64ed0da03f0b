"""`pin` posts a status card that keeps itself current."""

import re

import pytest

from platforms.base import Invocation, Place, Refused, Unreachable
from relay.config.room_notation import ROOM_USER
from tests.support.in_process.agent import approval
from tests.support.in_process.chat import DEV, MEMBER, OWNER, MemoryPlatform
from tests.support.loopback import until


def give_the_platform(monkeypatch, **methods):
    """Use a subclass, because Python remembers which capabilities a class has once it has been asked."""
    changed = type("ChangedPlatform", (MemoryPlatform,), methods)
    monkeypatch.setattr("tests.support.in_process.chat.MemoryPlatform", changed)


@pytest.fixture
def pinned(monkeypatch):
    """Let the platform pin posts, and return the set of their ids."""
    pinned = set()

    async def pin(platform, place, message_id, *, on):
        (pinned.add if on else pinned.discard)(message_id)

    give_the_platform(monkeypatch, pin=pin)
    return pinned


async def pin_a_card(rig, chat, control="pin"):
    await chat.slash(control)
    await rig.settled()
    return [post for post in chat.posts if post.key.startswith("status-")][-1]


@pytest.fixture
async def card(rig, chat, pinned):
    await rig.start()
    return await pin_a_card(rig, chat)


def edits_of(chat, card):
    return [call for call in chat.calls_to("edit") if call.argument == card.id]


async def shows(card, words):
    await until(lambda: words in card.text, what=f"a card with {words!r}")


async def test_the_card_is_pinned_and_says_as_of_when_it_holds(card, pinned):
    assert (pinned, card.thread) == ({card.id}, None)
    assert re.match(r"- \*\*scripted\*\*: Idle · nothing queued\n\nAs of \d+ \w+ \d{4}, \d\d:\d\d UTC\.", card.text)


async def test_the_card_follows_a_turn_without_anybodys_words(chat, agent, card):
    agent.on("deploy", approval("make deploy"))
    request = await (await chat.mention("deploy")).post_with("make deploy")
    await chat.mention("next")

    await shows(card, "Waiting for approval · 1 message queued")
    assert ("deploy" in card.text, "`/status`" in card.text) == (False, True)
    await chat.click(request, "Allow once")
    await shows(card, "Idle · nothing queued")


async def test_the_card_is_edited_only_when_its_text_changes(rig, chat, card):
    rig.skip(3600)
    await chat.slash("status")
    await rig.restart()

    await chat.slash("pause")
    await shows(card, "Paused")

    assert len(edits_of(chat, card)) == 1


async def test_changes_during_a_slow_edit_become_one_edit(chat, card):
    editing = chat.hold("edit")
    await chat.slash("pause")
    await editing.reached.wait()
    for number in range(5):
        await chat.mention(f"task {number}")

    editing.released.set()
    await shows(card, "5 messages queued")

    assert len(edits_of(chat, card)) == 2


async def test_a_clean_stop_shows_on_the_card_until_the_next_start(rig, card):
    await rig.service.stop()
    assert ("The relay is offline" in card.text, "Idle" in card.text) == (True, False)

    await rig.serve()
    await shows(card, "Idle")


async def test_an_edit_whose_outcome_was_lost_in_a_kill_is_put_right(rig, chat, card):
    editing = chat.hold("edit", after_effect=True)
    await chat.slash("pause")
    await editing.reached.wait()
    await chat.slash("resume")

    await rig.restart()

    await shows(card, "Idle")


async def test_a_failed_edit_is_tried_again(rig, chat, card):
    chat.fail("edit", Unreachable("down"), times=2)

    await chat.slash("pause")

    await rig.skip_until(lambda: "Paused" in card.text)


async def test_off_unpins_the_card_and_takes_the_states_off_it(rig, chat, card, pinned):
    await chat.slash("pin off")
    await rig.settled()

    assert (pinned, card.text.startswith("This status card has ended")) == (set(), True)
    assert "has no status card" in await chat.slash("pin off")


async def test_on_replaces_the_card_and_the_bare_word_does_not(rig, chat, card, pinned):
    assert "already has a status card" in await chat.slash("pin")

    newer = await pin_a_card(rig, chat, "pin on")

    assert (pinned, "has ended" in card.text, "Idle" in newer.text) == ({newer.id}, True, True)


async def test_a_deleted_card_does_not_come_back_and_its_owner_is_told(rig, chat, card):
    chat.posts.remove(card)
    await chat.inbox.deleted(DEV, card.id)
    await rig.settled()

    assert (chat.posts, "was deleted" in chat.private_texts(OWNER)[0]) == ([], True)
    assert (await chat.slash("pin")).startswith("Posting")


async def test_a_card_that_cannot_be_edited_is_given_up_and_unpinned(rig, chat, card, pinned):
    chat.fail("edit", Refused("message_not_found"))

    await chat.slash("pause")

    (notice,) = await until(lambda: chat.private_texts(OWNER))
    await until(lambda: not pinned)
    assert "no longer kept current: `message_not_found`" in notice


async def test_a_card_that_cannot_be_posted_is_given_up(rig, chat):
    await rig.start()
    chat.fail("post", Refused("not_in_channel"))

    await chat.slash("pin")
    await rig.settled()

    assert "not_in_channel" in chat.private_texts(OWNER)[-1]


async def test_the_card_follows_detaching_and_attaching(rig, chat, card):
    await chat.slash("detach")
    await shows(card, "No agent is attached")

    await rig.attach("--name", "newcomer")

    await shows(card, "**newcomer**: Idle")


async def test_the_card_outlives_the_pruning_of_its_post(rig, chat, card):
    rig.skip(400 * 86400)
    await until(lambda: not rig.query("SELECT 1 FROM post"))

    await chat.slash("pause")

    await shows(card, "Paused")


async def test_a_refused_pin_leaves_the_card_and_tells_the_owner_how_to_pin_it(rig, chat, monkeypatch):
    async def pin(platform, place, message_id, *, on):
        raise Refused("the app lacks pins:write")

    give_the_platform(monkeypatch, pin=pin)
    await rig.start()

    card = await pin_a_card(rig, chat)

    (notice,) = chat.private_texts(OWNER)
    assert "pins:write" in notice and "To pin it yourself" in notice
    await chat.slash("pause")
    await shows(card, "Paused")


async def test_without_pins_the_card_is_posted_and_the_owner_is_told_how_to_pin_it(rig, chat):
    await rig.start()

    assert "To pin it yourself" in await chat.slash("pin")
    await rig.settled()
    assert "Idle" in chat.posts[0].text


async def test_without_edits_there_is_no_card(rig, chat, monkeypatch):
    give_the_platform(monkeypatch, edit=None)
    await rig.start()

    assert "cannot edit its posts" in await chat.slash("pin")
    await rig.settled()
    assert chat.posts == []


async def test_only_an_owner_may_pin(rig, chat):
    await rig.start()
    await rig.relay("grant", DEV, MEMBER)

    assert (await chat.slash("pin", MEMBER)).startswith("Only the owner")


async def test_a_room_points_to_its_own_display_of_the_state(rig, chat):
    await rig.attach(channel="room:shop")
    await rig.serve()

    reply = await chat.inbox.respond(Invocation("1", Place("room:shop"), ROOM_USER, "pin", direct=True))

    assert "a room has no pins" in reply.text
