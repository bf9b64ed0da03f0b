"""How the adapter posts in Slack, with an app from the current manifest and with one from the first."""

from dataclasses import replace

import pytest

from platforms.base import Button, Place, Refused, Upload
from platforms.slack import outgoing
from relay.doctor import chat
from tests.contract.bench import open_bench
from tests.support.slack import buttons_of, label_of, text_of


@pytest.fixture
async def bench():
    async with open_bench("slack") as bench:
        yield bench


def from_agent(bench, agent, thread=None):
    return replace(bench.outgoing("the answer", thread), agent=agent, label=f"{agent} · #3")


async def post_all(bench, text):
    for part in outgoing.split(text):
        await bench.platform.post(replace(bench.outgoing(""), part=part))
    return bench.server.posts()


async def test_each_agent_posts_under_its_own_name_and_picture(bench):
    for agent in ("codex", "reviewer", "codex", ""):
        await bench.platform.post(from_agent(bench, agent))

    first, other, again, relays = bench.server.posts()
    assert (first["username"], other["username"], label_of(first)) == ("codex", "reviewer", "codex · #3")
    assert first["icons"] == again["icons"] != other["icons"]
    assert "username" not in relays


async def test_a_post_under_an_agents_name_is_found_and_edited(bench):
    post = from_agent(bench, "codex")
    message_id = await bench.platform.post(post)

    assert await bench.platform.find(post) == message_id
    await bench.platform.edit(message_id, bench.outgoing("changed"))
    assert [(text_of(each), "user" in each) for each in bench.server.posts()] == [("changed", False)]


async def test_a_post_under_an_agents_name_is_never_read_as_somebody_elses(bench):
    parent = bench.server.write("parent")
    await bench.platform.post(from_agent(bench, "codex", parent.ts))
    await bench.platform.post(from_agent(bench, "codex"))

    assert [each.text for each in await bench.platform.history(bench.channel, 0, [])] == ["parent"]
    assert bench.server.calls_to("conversations.replies") == []
    later = await bench.hear("later", thread=parent)
    assert bench.inbox.messages == [later]
    assert [each.text for each in await bench.platform.thread_before(Place(bench.channel, parent.ts), later.id)] == [
        "parent"
    ]


async def test_an_app_from_the_first_manifest_posts_with_the_label(bench):
    bench.server.use_the_first_manifest()
    await bench.platform.diagnose(may_connect=False)

    await bench.platform.post(from_agent(bench, "codex"))

    assert "username" not in bench.server.calls_to("chat.postMessage")[0].arguments
    assert label_of(bench.server.posts()[0]) == "codex · #3"


async def test_the_doctor_passes_an_app_from_the_first_manifest_and_says_what_it_lacks(bench):
    assert await bench.platform.missing_extras() == []
    bench.server.use_the_first_manifest()

    checks = await chat.check_in_service("slack", bench.platform, [])

    assert all(each.ok for each in checks)
    said = " ".join(each.detail for each in checks)
    assert [
        each for each in ("chat:write.customize", "pins:write", "Home tab", "Ask the agent") if each not in said
    ] == []


async def test_pinning_or_unpinning_twice_is_harmless(bench):
    message_id = await bench.platform.post(bench.outgoing("card"))
    for on in (True, True, False, False):
        await bench.platform.pin(Place(bench.channel), message_id, on=on)
        assert ("pinned_to" in bench.server.posts()[0]) == on


async def test_a_refused_pin_names_the_scope(bench):
    bench.server.use_the_first_manifest()
    with pytest.raises(Refused, match="pins:write"):
        await bench.platform.pin(Place(bench.channel), await bench.platform.post(bench.outgoing("card")), on=True)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("file_uploads_disabled", "does not allow uploads"),
        ("file_type_not_allowed", "that type of file"),
        ("storage_limit_reached", "no room left"),
    ],
)
async def test_a_refused_upload_is_explained(bench, code, words):
    bench.server.fail("files.getUploadURLExternal", code)
    with pytest.raises(Refused, match=words):
        await bench.platform.post(replace(bench.outgoing("here"), upload=Upload("a.txt", b"text")))


async def test_an_edit_that_must_stay_rich_text_keeps_its_text_and_buttons(bench):
    message_id = await bench.platform.post(bench.outgoing("before"))
    bench.server.fail("chat.update", "block_mismatch", 9, when=lambda sent: "rich_text" not in str(sent["blocks"]))

    await bench.platform.edit(message_id, replace(bench.outgoing("**after**"), buttons=(Button("Stop", "stop"),)))

    (post,) = bench.server.posts()
    assert (bench.server.shown(post["blocks"][1]), list(buttons_of(post))) == ("after", ["Stop"])


@pytest.mark.parametrize("text", ["word " * 20_000, "# heading\n" * 2_000], ids=["long", "many blocks"])
async def test_an_answer_is_at_most_eight_posts_and_then_comes_whole(bench, text):
    posts = await post_all(bench, text)
    assert (len(posts), posts[-1]["files"][0]["content"]) == (8, text)


async def test_a_long_table_keeps_every_row_under_its_head(bench):
    rows = [f"| row {number} |" for number in range(250)]

    posts = await post_all(bench, "\n".join(["| head |", "|---|", *rows]))

    lines = "\n".join(map(text_of, posts)).splitlines()
    assert ([line for line in lines if "row" in line], lines.count("| head |")) == (rows, 3)


async def test_a_wide_table_becomes_a_code_block(bench):
    table = "\n".join(["| a " * 21 + "|", "|---" * 21 + "|", "| b " * 21 + "|"])
    assert [text_of(post) for post in await post_all(bench, table)] == [f"```\n{table}\n```"]


async def test_many_short_paragraphs_are_one_post(bench):
    text = "\n\n".join(f"Paragraph {number}." for number in range(200))
    assert [text_of(post) for post in await post_all(bench, text)] == [text]
