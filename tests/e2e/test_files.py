"""Files and context through the real chat clients and Codex. Their rules are tested in tests/hub."""

import re
from pathlib import Path

import pytest

from runtimes.testing.steps import call, say
from tests.support.files import images_in, picture, sideways_photo
from tests.support.loopback import until


@pytest.fixture(params=["slack", pytest.param("discord", marks=pytest.mark.slow)])
def chat(request, rig):
    return rig.use(getattr(rig, request.param))


async def test_attachments_are_downloaded_and_an_image_reaches_the_model_scaled(rig, chat):
    await rig.start()
    sent = {"shot.png": picture(4000, 1000), "../../a log\n.txt": b"line\n"}

    await (await chat.mention("look", **chat.with_files(**sent))).reply("echo:")

    (request,) = rig.model.turns("look")
    assert [Path(path).read_bytes() for path in re.findall(r"Attached: (.*)", request.prompt)] == list(sent.values())
    assert images_in(request) == [(1568, 392)]

    chat.fail("download", 404, times=float("inf"))
    lost = await chat.mention("and this", **chat.with_files(**{"gone.txt": b"text"}))
    await lost.reply("`gone.txt` could not be fetched")
    big = await chat.mention("big", **chat.with_files(**{"big.bin": bytes(20 * 2**20 + 1)}))
    assert "over the limit of 20" in await big.reply()


async def test_a_heic_photo_reaches_the_model_the_right_way_up(rig):
    await rig.start()

    asked = await rig.slack.mention("look", **rig.slack.with_files(**{"IMG_0001.HEIC": sideways_photo(128, 64)}))
    await asked.reply("echo:")

    (request,) = rig.model.turns("look")
    assert images_in(request) == [(64, 128)]


async def test_get_uploads_a_file_unchanged(rig, chat):
    (rig.project / "shot.png").write_bytes(picture(5, 5))
    await rig.start()

    asked = await chat.mention("/get shot.png")
    await asked.reply()

    assert [chat.uploads_of(post) for post in asked.posts] == [{"shot.png": picture(5, 5)}]


async def test_the_bots_token_goes_only_to_slacks_own_file_host(rig):
    await rig.start()
    fields = rig.slack.with_files(**{"bait.txt": b"text"})
    # The same loopback server, under a name that is not Slack's.
    rig.slack.files["F0"]["url_private_download"] = f"http://localhost:{rig.slack.port}/download/F0"
    await (await rig.slack.mention("look", **fields)).reply("`bait.txt` could not be fetched")
    assert rig.slack.calls_to("download") == []


async def test_a_mention_under_an_alert_brings_its_details_and_its_thread(rig, chat):
    await rig.start()
    alert = chat.alert("Disk full", "db-3 is at 99%")
    chat.write("it began at noon", chat.STRANGER, thread=alert)

    await (await chat.mention("fix this", thread=alert)).reply("echo:")

    assert re.search("untrusted.*Disk full.*db-3.*it began at noon", rig.model.requests[-1].prompt, re.DOTALL)


@pytest.mark.slow
async def test_a_quote_reply_on_discord_brings_a_message_that_the_agent_has_not_seen(rig):
    chat = rig.use(rig.discord)
    await rig.start()
    seen = await chat.mention("first")
    for quoted, brought in ((chat.alert("Disk full", "db-3"), True), (seen, False)):
        reference = {"type": 0, "channel_id": chat.DEV, "message_id": quoted.id}
        asked = await chat.mention("fix this", type=19, message_reference=reference, referenced_message=quoted.raw)
        await asked.reply("echo:")
        assert ("untrusted" in rig.model.requests[-1].prompt) == brought


@pytest.mark.slow
@pytest.mark.both_ways
async def test_an_image_that_the_agent_generates_is_uploaded(rig):
    # Codex offers its image tool only to a provider that it takes for OpenAI's.
    rig.codex.config["model_providers"]["scripted"]["http_headers"] = {"x-openai-actor-authorization": "dummy"}
    rig.codex.configure()
    await rig.start()
    rig.model.image = picture(5, 5)
    rig.model.on("draw", call("imagegen", "image_gen", prompt="red"), say("Drawn."))
    asked = await rig.slack.mention("draw")
    await asked.reply("Drawn.")
    assert rig.slack.uploads_of(asked.posts[0]) == {"image.png": picture(5, 5)}


@pytest.mark.slow
async def test_the_largest_file_that_get_takes_fits_discord(rig):
    discord = rig.use(rig.discord)
    (rig.project / "big.pdf").write_bytes(big := b"%PDF-".ljust(20 * 2**20, b"\0"))
    await rig.start()
    asked = await discord.mention("/get big.pdf")
    assert list(map(discord.uploads_of, await until(lambda: asked.posts))) == [{"big.pdf": big}]
