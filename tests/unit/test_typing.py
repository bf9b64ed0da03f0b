"""Controls, names and paths are understood as people's keyboards write them."""
# ruff: noqa: RUF001

import asyncio
import unicodedata
from types import SimpleNamespace

import pytest

from platforms.base import Message
from relay.bridge.workspace import project_files
from relay.bridge.workspace.private_places import PrivatePlaces
from relay.common.text import file_name
from relay.errors import RelayError
from relay.hub import controls
from relay.hub.bindings import addressing
from relay.hub.inbound import answer_words, talk

AGENTS = [SimpleNamespace(name=name) for name in ("reviewer", "review", "审查", "shop.1")]


def parse(text):
    return controls.parse(text, "/agent", mentioned=True)


@pytest.mark.parametrize(
    "text",
    [
        "Stop.",
        "STOP!!",
        "stop !",
        "stop…",
        "ｓｔｏｐ。",
        "\u200bst\u200bop\u00a0",
        "`/stop`",
        "**`/stop`**.",
        "“Stop.”",
        "_stop_",
    ],
)
def test_a_word_is_recognised_however_it_is_dressed(text):
    assert parse(text) == ("interrupt", "")


@pytest.mark.parametrize(
    "text",
    [
        "/retry #12.",
        "／retry\u3000＃１２。",
        "/retry\u200b#12",
        "`/retry #12`",
        "/Retry **#12**",
        "/Agent\u00a0Retry #١٢!",
    ],
)
def test_an_id_is_recognised_however_it_is_dressed(text):
    assert parse(text) == ("retry", "#12")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/Approve!", ("approve", "")),
        ("Status?", ("status", "")),
        ("/mode “read‑only”.", ("mode", "read-only")),
        ("/answer：蓝色。", ("answer", "蓝色。")),
        ("/ask －－read-only why？", ("ask", "--read-only why？")),
        ("/skill Review. “this” — now.", ("skill", "Review “this” — now.")),
        ("/start codex ‘~/a b’ –Read‑only.", ("start", 'codex "~/a b" --read-only')),
    ],
)
def test_arguments_are_made_plain_where_they_are_not_free_text(text, expected):
    assert parse(text) == expected


@pytest.mark.parametrize("word", ["answer", "steer", "decline", "ask"])
@pytest.mark.parametrize("text", ["“It’s ＃１” —\u00a0`x`.", "…", "**all**"])
def test_free_text_stays_as_typed(word, text):
    assert parse(f"/{word} {text}") == (word, text)


@pytest.mark.parametrize(
    "text",
    ["approve?", "/approve?", "stop？", "/log: no such file", "/status.py", "`/decline` is broken", "> stop", "..."],
)
def test_a_question_or_a_remark_about_a_control_is_none(text):
    assert parse(text) is None


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("请@reviewer看一下", ["reviewer"]),
        ("これを＠ｒｅｖｉｅｗｅｒに見せて", ["reviewer"]),
        ("@reviewer님 봐주세요", ["reviewer"]),
        ("ให้@reviewerดู", ["reviewer"]),
        ("请@审查看一下" + "这" * 50, ["审查"]),
        ("让@shop.1和@review看", ["review", "shop.1"]),
        ("发给ann@reviewer看", []),
        ("张三@reviewer.com", []),
        ("张三@reviewer公司.cn", []),
        ("张三@审查.中国", []),
        ("看文档/@reviewer的", []),
        ("安装@reviewer/ui包", []),
        ("请@reviewers看", []),
        ("请`@reviewer`看", []),
    ],
)
def test_names_in_scripts_without_spaces(text, names):
    assert [each.name for each in addressing.named_in(AGENTS, text)] == names


@pytest.mark.parametrize("text", ["@reviewer看一下", "\u200b＠reviewer，看一下", "@Reviewer：\u00a0看一下"])
def test_an_opening_name_is_split_from_the_text(text):
    assert addressing.split_opening(AGENTS, text) == ([AGENTS[0]], "看一下")


@pytest.mark.parametrize("name", ["किताब.txt", "ที่นี่.pdf", "cafe\u0301.md", "தமிழ்.txt", "می\u200cخواهم.txt"])
def test_a_file_name_keeps_its_marks(name):
    assert file_name(name) == name


@pytest.mark.parametrize(
    ("given", "safe"),
    [
        ("कि\u202etxt.exe", "कि_txt.exe"),
        ("../कि/..\\ता", "ता"),
        ("a\u0301／b\u2215c", "a\u0301_b_c"),
        (".\u0301env", "_env"),
        ("a\u200db\ufe0f.txt", "a_b_.txt"),
    ],
)
def test_a_file_name_lets_in_no_separator_and_nothing_hidden(given, safe):
    assert file_name(given) == safe


def get(directory, typed, *names):
    for name in names:
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(name)
    return asyncio.run(project_files.read(directory, typed, PrivatePlaces((), {}))).data.decode()


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("‘my notes.txt’", "my notes.txt"),
        ("“my\u00a0notes.txt”.", "my notes.txt"),
        ("**`My notes.txt`**", "my notes.txt"),
        ("ann’s—new.md", "ann's--new.md"),
        ("ann's.md", "ann’s.md"),
        ("ｓｒｃ／ａ．ｐｙ。", "src/a.py"),
        ("été/é.md", unicodedata.normalize("NFD", "été/é.md")),
        (unicodedata.normalize("NFD", "한글.md"), "한글.md"),
    ],
)
def test_get_finds_the_file_that_was_meant(tmp_path, typed, name):
    assert get(tmp_path, typed, name) == name


@pytest.mark.parametrize("name", ["‘a’", "a.", "__a__", "ａ"])
def test_get_prefers_the_exact_name(tmp_path, name):
    assert get(tmp_path, name, "a", name) == name


def test_get_does_not_guess_between_two_files(tmp_path):
    with pytest.raises(RelayError, match="Several files"):
        get(tmp_path, "a'b", "a’b", "a‘b")


@pytest.mark.parametrize("typed", ["．ｅｎｖ", "“.ENV”", "．．／outside", "‘../outside’", "Link/outside"])
def test_no_spelling_reaches_a_file_that_get_refuses(tmp_path, typed):
    (tmp_path / "outside").write_text("private")
    (project := tmp_path / "project").mkdir()
    (project / "link").symlink_to(tmp_path)

    with pytest.raises(RelayError):
        get(project, typed, ".env")


@pytest.mark.parametrize(
    "text",
    [
        "Yes.",
        "ok, do it!",
        "Yes please, go ahead 🙏",
        "don’t",
        "👍🏽",
        ":+1::skin-tone-2:",
        "Approved",
        "2",
        "#1, 3",
        "2️⃣",
        "Sí",
        "d’accord",
        "Да",
        "好的，继续吧",
        "はい、お願いします",
        "네",
        "हाँ",
        "نعم",
        "blue",
    ],
)
def test_a_reply_that_is_only_an_answer(text):
    assert answer_words.is_only_an_answer(text, ["Blue"])


@pytest.mark.parametrize(
    "text", ["yes, and update the docs", "no tests", "nook", "thanks", "不要删除文件", "2024", "🎉", "?"]
)
def test_a_reply_that_is_more_than_an_answer(text):
    assert not answer_words.is_only_an_answer(text, ["Blue"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [(each, True) for each in ("👍", "👩🏽‍💻 ❤️", "🇩🇪", "1️⃣", ":+1::skin-tone-2:", "<a:party:123> :tada:")]
    + [(each, False) for each in ("", "1", "#", "👍 now the docs", "::1", "好", "?")],
)
def test_which_texts_are_only_emoji(text, expected):
    assert talk.is_only_emoji(Message("slack:C1", "1", "slack:U1", 0, text)) is expected
