"""Choosing a session: from the desk with `attach --here` and `open`, and from chat."""

import asyncio
import contextlib
import os
import shlex
import sqlite3

import pytest

from tests.support.loopback import until


@pytest.mark.slow
async def test_attach_here_finds_the_session_and_the_channel_or_says_what_is_missing(rig):
    async def refused(*options):
        ran = await rig.run("attach", "--here", *options)
        assert ran.status, ran
        return ran.err

    assert "No session has" in await refused()
    twins = await asyncio.gather(rig.codex.exec("one"), rig.codex.exec("two"))
    for file in rig.codex.folder.glob("sessions/**/*.jsonl"):
        os.utime(file, (2e9, 2e9))
    with contextlib.closing(sqlite3.connect(next(rig.codex.folder.glob("state_*.sqlite")))) as index, index:
        index.execute("UPDATE threads SET updated_at = 2000000000, updated_at_ms = 2000000000000")
    assert all(f"--here --session {each}" in error for error in [await refused()] for each in twins)
    assert "set `default_channel`" in await refused("--session", twins[0])

    await rig.relay("attach", "slack:C2", "--session", twins[0], "--owner", "UOWNER", "--mode", "dedicated")
    await rig.relay("grant", "slack:C2", "UMEMBER")
    rig.env["CODEX_THREAD_ID"] = twins[1]
    assert "Max Member" in await rig.relay("attach", "--here")
    (binding,) = (await rig.json("status"))["bindings"]
    assert (binding["channel"], binding["session"], binding["mode"]) == ("slack:C2", twins[1], "dedicated")
    assert shlex.split(await rig.relay("open", "ops", "--print"))[::4] == ["cd", "resume"]
    assert "relay open slack:C2" in (await rig.run("open", "nobody")).err

    (other := rig.root / "other").mkdir()
    rig.env["CODEX_THREAD_ID"] = await rig.codex.exec("in another project", cwd=other)
    joined = await rig.relay("attach", "--here", "slack:C2", "--recap")
    assert ("Attached other to" in joined, "Max Member" in joined) == (True, False)
    await rig.serve()
    await until(lambda: "echo: in another project" in "".join(map(rig.slack.text_of, rig.slack.posts("C2"))))
    assert "echo: two" not in "".join(map(rig.slack.text_of, rig.slack.posts("C2")))


@pytest.mark.slow
async def test_the_owner_lists_switches_and_recaps_inside_the_roots_alone(rig):
    chat, folders = rig.slack, [rig.root / "roots" / "hf-llama3-finetuning-runs" / "shop", rig.root / "private"]
    for folder in folders:
        folder.mkdir(parents=True)
        await rig.codex.exec(f"work on the {folder.name} with ghp_{'a1B2' * 9}", cwd=folder)
    await rig.start(allowed_roots=[str(rig.root / "roots")])
    await chat.slash("grant <@UOPERATOR> operator")
    await chat.slash("new")
    await (await chat.mention("afresh")).reply()

    for line in ("sessions", "switch 1", "watch on"):
        assert (await chat.slash(line, "UOPERATOR")).startswith("Only the owner")
    await chat.slash("sessions")
    (listing,) = await until(lambda: chat.private_texts(chat.OWNER))
    numbers = {words: line[0] for line in listing.splitlines()[1:] for words in ("(before)", "shop") if words in line}
    assert (len(listing.splitlines()), "private" in listing, "ghp_" in listing) == (4, False, False)
    assert "no such session to go to" in await chat.slash("switch 4")

    requests = len(rig.model.requests)
    await (await chat.mention(f"/switch {numbers['shop']}")).reply("`@shop` has joined")
    assert "echo: work on the shop with [secret]" in await (await chat.mention("/recap shop")).reply()
    assert len(rig.model.requests) == requests
    await (await chat.mention(f"/switch codex {numbers['(before)']}")).reply("in `project`")
    await (await chat.mention("which word?")).reply()
    assert rig.model.requests[-1].said[0] == "remember the word pelican"


async def test_attaching_to_a_shared_channel_posts_nothing_that_was_typed_at_the_desk(rig):
    await rig.codex.exec("a private remark")
    await rig.relay("attach", "--here", "slack:C1", "--owner", "UOWNER")
    await rig.serve()
    await rig.settled()
    assert "has come from the desk" in str(rig.slack.everything_shown)
    assert "a private remark" not in str(rig.slack.everything_shown)
