"""The contract tests. A test of a capability is skipped unless the adapter declares that capability."""

import time
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from typing import ClassVar

import pytest
import pytest_asyncio

from platforms.base import (
    Button,
    EditsPosts,
    FindsPosts,
    KeepsBacklog,
    Mark,
    NotSent,
    Part,
    Place,
    PlatformAdapter,
    RateLimited,
    Reacts,
    ReadsHistory,
    Refused,
    SendsPrivately,
    Unreachable,
)
from platforms.testing.bench import Bench, open_bench, until
from platforms.testing.service import RETRY_AFTER_SECONDS, FakeService, Fault

_MORE_THAN_A_PAGE = 120
_UNCLEAR_FAULTS = [Fault.LOSE_REQUEST, Fault.SERVER_ERROR, Fault.LOSE_RESPONSE]


def _own_id(person_or_channel: str) -> str:
    return person_or_channel.partition(":")[2]


@pytest.mark.asyncio
class PlatformContract:
    """Subclass this under a name that begins with `Test`, and set `adapter` and `service_class`."""

    adapter: ClassVar[PlatformAdapter]
    service_class: ClassVar[Callable[[], FakeService]]

    @pytest_asyncio.fixture
    async def bench(self) -> AsyncIterator[Bench]:
        async with open_bench(self.adapter, type(self).service_class()) as bench:
            yield bench

    # Ids and names

    async def test_the_notation_reads_the_services_ids(self, bench: Bench) -> None:
        notation, service = self.adapter.notation, bench.service

        assert notation.parse_person(_own_id(service.person)) == service.person
        assert notation.parse_channel(_own_id(service.channel)) == service.channel
        assert notation.parse_person("not an id") is None
        assert notation.parse_channel("not an id") is None

    async def test_splitting_a_long_text_loses_none_of_it(self) -> None:
        words = [f"word{number}" for number in range(5000)]

        parts = self.adapter.notation.split(" ".join(words))

        assert set(words) <= {word for part in parts for word in part.text.split()}

    async def test_the_credentials_are_accepted_and_names_are_found(self, bench: Bench) -> None:
        platform, service = bench.platform, bench.service

        await platform.check()

        assert await platform.name(service.other_person) == service.other_name
        assert (await platform.find_channel(_own_id(service.channel))).id == service.channel

    # Receiving

    async def test_a_message_arrives_as_it_was_typed(self, bench: Bench) -> None:
        service = bench.service

        message = await bench.heard(await service.say("hello there"))

        assert (message.channel, message.author, message.text) == (service.channel, service.person, "hello there")
        assert (message.thread, message.mentions_bot, message.not_input) == (None, False, "")
        assert abs(message.written_at - time.time()) < 30

    async def test_the_bots_mention_is_removed_and_others_become_ids(self, bench: Bench) -> None:
        service, other = bench.service, bench.service.other_person

        message = await bench.heard(await service.say(f"ask {service.mention(other)}", to_bot=True))

        assert (message.text, message.mentions, message.mentions_bot) == (f"ask @{other}", (other,), True)

    async def test_a_message_that_opens_with_another_person_says_so(self, bench: Bench) -> None:
        service = bench.service

        message = await bench.heard(await service.say(f"{service.mention(service.other_person)} look"))

        assert (message.mentions_bot, message.opens_with_other) == (False, True)

    async def test_a_reply_names_its_thread(self, bench: Bench) -> None:
        thread = await bench.new_thread()

        message = await bench.heard(await bench.service.say("reply", thread=thread))

        assert (message.channel, message.thread) == (bench.service.channel, thread)

    async def test_a_burst_arrives_in_order(self, bench: Bench) -> None:
        texts = [str(number) for number in range(200)]
        for text in texts:
            last = await bench.service.say(text)
        await bench.heard(last)

        # The hub runs waiting messages in the order of their times, and of their ids as text where those are equal.
        in_running_order = sorted(bench.inbox.messages, key=lambda message: (message.written_at, message.id))
        assert [message.text for message in bench.inbox.messages] == texts
        assert [message.text for message in in_running_order] == texts

    async def test_the_bots_own_post_is_never_an_input(self, bench: Bench) -> None:
        await bench.platform.post(bench.outgoing("our own"))

        await bench.heard(await bench.service.say("later"))

        assert [message.text for message in bench.inbox.messages if not message.not_input] == ["later"]

    async def test_a_lost_connection_is_replaced_and_reported(self, bench: Bench) -> None:
        await bench.service.drop_connection()
        await until(lambda: bench.inbox.heard.count("connected") > 1, "a second `inbox.connected()`")

        assert (await bench.heard(await bench.service.say("afterwards"))).text == "afterwards"

    async def test_an_edit_is_passed_on(self, bench: Bench) -> None:
        message = await bench.heard(await bench.service.say("first"))

        await bench.service.edit(message.id, "changed")

        assert await until(lambda: bench.inbox.changes, "the edit") == [(message.channel, message.id, "changed")]

    async def test_a_deletion_is_passed_on(self, bench: Bench) -> None:
        message = await bench.heard(await bench.service.say("first"))

        await bench.service.delete(message.id)

        assert await until(lambda: bench.inbox.changes, "the deletion") == [(message.channel, message.id, None)]

    # Posting

    @pytest.mark.parametrize("in_thread", [False, True])
    async def test_a_post_shows_its_label_and_text(self, bench: Bench, in_thread: bool) -> None:
        thread = await bench.new_thread() if in_thread else None

        message_id = await bench.platform.post(bench.outgoing("the answer", thread))

        (post,) = await bench.service.posts()
        assert (post.id, post.thread) == (message_id, thread)
        assert "agent" in post.text
        assert "the answer" in post.text

    async def test_a_post_pings_only_the_person_it_is_meant_to(self, bench: Bench) -> None:
        service = bench.service
        text = f"ask {service.mention(service.other_person)} or @everyone"
        (part,) = self.adapter.notation.split(text)

        await bench.platform.post(replace(bench.outgoing(text), part=part, ping=service.person))

        assert list(await service.pinged()) == [service.person]

    async def test_a_button_can_be_clicked_or_its_control_is_shown(self, bench: Bench) -> None:
        post = replace(bench.outgoing("choose"), buttons=(Button("Retry", "retry 7", "2"),))

        await bench.platform.post(post)

        (shown,) = await bench.service.posts()
        if shown.buttons:
            assert await bench.service.click(shown.id, "Retry") == f"{bench.service.person} said retry 7 (2)"
        else:
            assert "retry 7" in shown.text

    @pytest.mark.parametrize("fault", _UNCLEAR_FAULTS)
    async def test_an_unclear_outcome_is_reported_and_not_retried(self, bench: Bench, fault: Fault) -> None:
        bench.service.fail_next_post(fault)

        with pytest.raises(Unreachable) as raised:
            await bench.platform.post(bench.outgoing("text"))

        assert not isinstance(raised.value, NotSent)
        assert len(await bench.service.posts()) == (1 if fault is Fault.LOSE_RESPONSE else 0)

    async def test_a_refusal_is_reported(self, bench: Bench) -> None:
        bench.service.fail_next_post(Fault.REFUSE)

        with pytest.raises(Refused):
            await bench.platform.post(bench.outgoing("text"))

    async def test_a_rate_limit_is_reported_with_its_wait(self, bench: Bench) -> None:
        bench.service.fail_next_post(Fault.RATE_LIMIT)

        with pytest.raises(RateLimited) as raised:
            await bench.platform.post(bench.outgoing("text"))

        assert raised.value.retry_after == RETRY_AFTER_SECONDS

    # Capabilities

    @pytest.mark.parametrize("in_thread", [False, True])
    @pytest.mark.parametrize("as_file", [False, True])
    @pytest.mark.parametrize("fault", [Fault.LOSE_REQUEST, Fault.LOSE_RESPONSE])
    async def test_finding_before_resending_leaves_one_post(
        self, bench: Bench, fault: Fault, as_file: bool, in_thread: bool
    ) -> None:
        finder = bench.require(FindsPosts)
        if as_file and not any(part.as_file for part in self.adapter.notation.split("word " * 100_000)):
            pytest.skip("the notation sends no text as a file")
        thread = await bench.new_thread() if in_thread else None
        post = replace(bench.outgoing("", thread), part=Part("answer", as_file))
        bench.service.fail_next_post(fault, as_file=as_file)
        with pytest.raises(Unreachable):
            await bench.platform.post(post)
        for _ in range(_MORE_THAN_A_PAGE):
            await bench.service.say("chatter", thread=thread)

        message_id = await finder.find(post) or await bench.platform.post(post)

        (shown,) = await bench.service.posts()
        assert as_file or shown.id == message_id  # A service may give a file's message its id only later.
        assert await finder.find(replace(post, key="another")) is None

    async def test_editing_replaces_the_text_and_the_buttons(self, bench: Bench) -> None:
        editor = bench.require(EditsPosts)
        message_id = await bench.platform.post(replace(bench.outgoing("before"), buttons=(Button("Stop", "stop"),)))

        for _ in range(2):  # The hub repeats an edit whose outcome was unclear.
            await editor.edit(message_id, bench.outgoing("after"))

        (post,) = await bench.service.posts()
        assert ("after" in post.text, "before" in post.text, list(post.buttons)) == (True, False, [])

    @pytest.mark.parametrize("in_thread", [False, True])
    async def test_removing_an_old_reaction_leaves_the_new_one(self, bench: Bench, in_thread: bool) -> None:
        reactor = bench.require(Reacts)
        thread = await bench.new_thread() if in_thread else None
        place = Place(bench.service.channel, thread)
        only_done = await bench.service.say("quick", thread=thread)
        message_id = await bench.service.say("slow", thread=thread)
        await reactor.mark(place, only_done, Mark.DONE, on=True)

        for _ in range(2):  # Repeating a change must be harmless.
            await reactor.mark(place, message_id, Mark.WORKING, on=True)
            await reactor.mark(place, message_id, Mark.DONE, on=True)
            await reactor.mark(place, message_id, Mark.WORKING, on=False)

        marks = await bench.service.marks(message_id)
        assert len(marks) == 1
        assert marks == await bench.service.marks(only_done)

    async def test_a_private_notice_reaches_one_person(self, bench: Bench) -> None:
        service = bench.service

        await bench.require(SendsPrivately).whisper(Place(service.channel), service.other_person, "for you")

        (notice,) = await service.private_texts(service.other_person)
        assert "for you" in notice
        assert not await service.private_texts(service.person)
        assert await service.posts() == []

    async def test_history_has_every_newer_message_and_none_of_the_bots(self, bench: Bench) -> None:
        reader = bench.require(ReadsHistory)
        since = (await bench.heard(await bench.service.say("old"))).written_at
        await bench.stop_listening()
        texts = [f"new {number}" for number in range(_MORE_THAN_A_PAGE)]
        for text in texts:
            await bench.service.say(text)
        await bench.platform.post(bench.outgoing("our own"))

        history = await reader.history(bench.service.channel, since, [])

        # Reading a little too far back is harmless, since the hub recognises a repeat.
        assert sorted(message.text for message in history if message.text != "old") == sorted(texts)

    async def test_history_has_new_replies_in_an_old_thread(self, bench: Bench) -> None:
        reader = bench.require(ReadsHistory)
        thread = await bench.new_thread()
        since = (await bench.heard(await bench.service.say("old reply", thread=thread))).written_at
        await bench.stop_listening()
        await bench.service.say("new reply", thread=thread)

        history = await reader.history(bench.service.channel, since, [thread])

        assert ("new reply", thread) in [(message.text, message.thread) for message in history]

    async def test_rereading_shows_an_edit(self, bench: Bench) -> None:
        reader = bench.require(ReadsHistory)
        await bench.stop_listening()
        message_id = await bench.service.say("first")
        assert (await reader.reread(bench.service.channel, {message_id: None}))[message_id].text == "first"

        await bench.service.edit(message_id, "changed")

        assert (await reader.reread(bench.service.channel, {message_id: None}))[message_id].text == "changed"

    async def test_rereading_leaves_out_a_deleted_message(self, bench: Bench) -> None:
        reader = bench.require(ReadsHistory)
        await bench.stop_listening()
        kept = await bench.service.say("kept")
        deleted = await bench.service.say("deleted")

        await bench.service.delete(deleted)

        assert list(await reader.reread(bench.service.channel, {kept: None, deleted: None})) == [kept]

    async def test_a_backlog_is_delivered_before_it_is_reported_empty(self, bench: Bench) -> None:
        bench.require(KeepsBacklog)
        await bench.heard(await bench.service.say("before"))
        await bench.stop_listening()
        for number in range(_MORE_THAN_A_PAGE):
            await bench.service.say(str(number))
        bench.inbox.caught_up_after.clear()

        await bench.listen()

        count = (await until(lambda: bench.inbox.caught_up_after, "`inbox.caught_up()`"))[0]
        assert len({message.id for message in bench.inbox.messages[:count]}) == 1 + _MORE_THAN_A_PAGE

    async def test_a_message_stays_in_the_backlog_until_it_is_stored(self, bench: Bench) -> None:
        bench.require(KeepsBacklog)
        bench.inbox.storing.clear()
        message_id = await bench.service.say("not stored")
        await bench.heard(message_id)
        await bench.restart()
        bench.inbox.messages.clear()
        bench.inbox.storing.set()

        await bench.listen()

        assert (await bench.heard(message_id)).text == "not stored"

    async def test_pairing_leaves_the_backlog_to_the_relay(self, bench: Bench) -> None:
        bench.require(KeepsBacklog)
        await bench.heard(await bench.service.say("before"))
        await bench.restart()
        bench.inbox.is_pairing = True
        await bench.listen()
        message_id = await bench.service.say("for the agent")
        await bench.heard(message_id)
        await bench.heard(await bench.service.say("the code"))
        await bench.restart()
        bench.inbox.is_pairing = False
        bench.inbox.messages.clear()

        await bench.listen()

        assert (await bench.heard(message_id)).text == "for the agent"
