"""Whoever writes to an agent that a person has paused is told so, and how that ends."""

import pytest

from tests.support.in_process.chat import DEV, MEMBER, OPERATOR, OWNER


@pytest.fixture(autouse=True)
async def paused(rig, chat):
    await rig.start()
    await rig.relay("grant", DEV, MEMBER)
    await rig.relay("grant", DEV, OPERATOR, "--role", "operator")
    await chat.slash("pause", OPERATOR)


async def notices_for(rig, author):
    message = await rig.chat.mention("work", author)
    await rig.delivered()
    return message.posts


async def test_a_member_is_told_who_paused_and_that_person_is_pinged(rig):
    (notice,) = await notices_for(rig, MEMBER)

    assert notice.text == (
        "Queued: @Opal Operator has paused scripted, so messages to it wait. "
        "@Opal Operator can end the pause by replying `/resume` here."
    )
    assert notice.ping == OPERATOR


async def test_someone_who_may_resume_can_do_so_as_told(rig, chat):
    asked = await chat.mention("work", OWNER)
    notice = await asked.post_with("You can end the pause by replying `/resume` here.")

    await chat.mention("/resume", thread=asked)

    await asked.reply("echo: work")
    assert notice.ping is None


async def test_a_person_is_told_once_in_each_pause(rig, chat):
    told = [len(await notices_for(rig, MEMBER)) for _ in range(2)]
    await chat.slash("resume")
    await rig.settled()
    await chat.slash("pause", OPERATOR)

    assert [*told, len(await notices_for(rig, MEMBER))] == [1, 0, 1]


async def test_whoever_paused_is_told_only_once_they_may_have_forgotten(rig):
    assert await notices_for(rig, OPERATOR) == []
    rig.skip(601)

    assert len(await notices_for(rig, OPERATOR)) == 1
