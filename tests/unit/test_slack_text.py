import pytest

from platforms.base import Outgoing, Part, Place
from platforms.slack import ids, incoming, outgoing
from platforms.slack.identity import Bot
from tests.support import slack_limits


def parse(text="", **fields):
    return incoming.parse("C1", {"ts": "1.5", "user": "U1", "text": text} | fields, Bot("UBOT"))


@pytest.mark.parametrize(
    ("wire", "typed"),
    [
        ("<@UBOT>: a &lt; b &amp;&amp; c &gt; d", "a < b && c > d"),
        ("write &amp;lt; and &lt;@U2&gt;", "write &lt; and <@U2>"),
        ("thanks <@UBOT|relay>", "thanks"),
        ("tell <@UBOT> and <@U2|old> so", "tell @slack:UBOT and @slack:U2 so"),
        ("<http://setup.py|setup.py> <mailto:a@b.example|a@b.example>", "setup.py a@b.example"),
        ("<https://x.example/?a=1&amp;b=2>", "https://x.example/?a=1&b=2"),
        ("<https://x.example/spec|the spec>", "the spec (https://x.example/spec)"),
        ("<#C2|ops> <#C3|> <!here> <!subteam^S1|@team>", "#ops #slack:C3 @here @team"),
        ("```\n  indented\n```", "```\n  indented\n```"),
    ],
)
def test_the_text_is_what_was_typed(wire, typed):
    assert parse(wire).text == typed


def test_a_mention_that_was_typed_as_text_or_forwarded_addresses_nobody():
    assert not parse("&lt;@UBOT&gt; hello").mentions_bot
    assert not parse(attachments=[{"is_share": True, "text": "<@UBOT> hello"}]).mentions_bot


def test_tables_keep_their_cells_and_previews_are_left_out():
    words = [{"type": "text", "text": "a|b "}, {"type": "user", "user_id": "U2"}, {"type": "emoji", "name": "x"}]
    cell = {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": words}]}
    table = {"type": "table", "rows": [[cell, None]]}
    preview = {"from_url": "https://x.example", "text": "a page's words", "blocks": [table]}

    message = parse("see", blocks=[table], attachments=[preview])

    assert message.text == "see\n\n| a\\|b @slack:U2:x: |  |\n| --- | --- |"
    assert (message.quoted, message.mentions) == ("", ("slack:U2",))


@pytest.mark.parametrize(
    "text",
    ["<!channel>", "<!here|here>", "`<@U123>`", "<!subteam^S1>", "@everyone", "<<!here>>", "x" * 9999 + "<!here>"],
    ids=lambda text: text[-12:],
)
def test_nothing_pings(text):
    for part in outgoing.split(text):
        payload = outgoing.rich(Outgoing("key", Place("slack:C1"), "agent", part, 0))
        assert not slack_limits.PING.search(payload["text"] + payload["blocks"][1]["text"])


def test_ordinary_code_is_left_alone():
    code = "<!DOCTYPE html><!-- a@b.example -->\n@property\nif (!ready) f(@user, a<b)"
    assert outgoing.split(code) == [Part(code)]


@pytest.mark.parametrize("text", ["# h\n" * 500, "<@" * 50_000, "x" * 100_000, "```\n" + "&" * 50_000], ids=len)
def test_every_chunk_is_within_slacks_limits(text):
    for part in outgoing.split(text):
        assert part.as_file or not slack_limits.broken_limit(
            outgoing.rich(Outgoing("key", Place("slack:C1"), "agent", part, 0))
        )


@pytest.mark.parametrize(
    ("written", "channel"),
    [
        ("C0123", "slack:C0123"),
        ("https://a-b.enterprise.slack.com/archives/G0123/", "slack:G0123"),
        ("https://app.slack.com/client/T01/D0123", "slack:D0123"),
        ("https://slack.com.example/archives/C0123", None),
        ("general", None),
    ],
)
def test_channels_as_people_paste_them(written, channel):
    assert ids.parse_channel(written) == channel
