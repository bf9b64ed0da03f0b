"""Links to local files, and tables whose rows have too many cells."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from platforms.base import Place
from relay.hub import outbox
from relay.hub.outbox.markup import with_plain_paths, with_whole_rows
from relay.room.rendering import render

PROJECT = "/home/me/app"
PARSER = MarkdownIt("commonmark", {"html": False}).enable("table")


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("[app.py](/home/me/app/app.py:12)", "`app.py:12`"),
        ("[`app.py:12`](/home/me/app/src/app.py:12:5)", "`src/app.py:12:5`"),
        ("[app.py (line 12)](/home/me/app/app.py)", "`app.py:12`"),
        ("[app.py](file:///home/me/app/app.py#L12)", "`app.py:12`"),
        ("[app.py](/home/me/app/app.py#L12-L20)", "`app.py:12-20`"),
        ("[app.py](app.py:12)", "`app.py:12`"),
        (r"[\_\_init\_\_.py](./pkg/__init__.py)", "`pkg/__init__.py`"),
        ("[my notes.md](</home/me/app/my notes.md:3>)", "`my notes.md:3`"),
        ("[my notes.md](file:///home/me/app/my%20notes.md)", "`my notes.md`"),
        ("[page.tsx](/home/me/app/(shop)/[id]/page.tsx:1)", "`(shop)/[id]/page.tsx:1`"),
        ('[the retry loop](/home/me/app/app.py:12 "a title")', "the retry loop (`app.py:12`)"),
        ("![the chart](/home/me/app/chart.png)", "the chart (`chart.png`)"),
        ("[a.py](/home/me/apple/a.py)", "`/home/me/apple/a.py`"),
        ("[a.py](/home/me/app/../a.py)", "`/home/me/a.py`"),
        ("<file:///home/me/app/a.py> or file:///home/me/app/b.py#L3.", "`a.py` or `b.py:3`."),
        ("# [a.py](/home/me/app/a.py)\r\n> - [b.py](/home/me/app/b.py)\n", "# `a.py`\r\n> - `b.py`\n"),
        ("| a | b |\n|-|-|\n| [a.py](a.py) | [b.py](b.py) |", "| a | b |\n|-|-|\n| `a.py` | `b.py` |"),
    ],
)
def test_a_link_to_a_local_file_becomes_its_path(written, shown):
    assert with_plain_paths(written, PROJECT) == shown


@pytest.mark.parametrize(
    "text",
    [
        "[docs](https://example.org/app.py#L12) [mail](mailto:a@example.org) [cdn](//example.org/a.js)",
        "[below](#usage) [site](www.example.org/a) handlers[0](event)",
        "`[app.py](/home/me/app/app.py:12)` and `` ` [a](/a.py) ``",
        "```md\n[app.py](/home/me/app/app.py:12)\n```",
        "1. Write:\n\n   ```\n   [app.py](/home/me/app/app.py:12)\n   ```",
        "    [app.py](/home/me/app/app.py:12)",
        r"\[app.py](/home/me/app/app.py)",
        "[a](/home/me/app/a%0Ab.py)",
    ],
)
def test_other_links_and_code_are_left_alone(text):
    assert with_plain_paths(text, PROJECT) == text


@pytest.mark.parametrize(
    ("row", "cells"),
    [
        ("| `str | None` | may be missing |", ["<code>str | None</code>", "may be missing"]),
        ("`a | b | c` | d", ["<code>a | b | c</code>", "d"]),
        ("| a | b | c | d |", ["a", "b | c | d"]),
        (r"| `a \| b` | c |", ["<code>a | b</code>", "c"]),
        ("| a`b | c`d |", ["a`b", "c`d"]),
    ],
)
@pytest.mark.parametrize("margin", ["", "> "])
def test_a_row_keeps_its_cells(row, cells, margin):
    table = "".join(f"{margin}{line}\n" for line in ("| type | note |", "|-|-|", row))

    assert re.findall("<td>(.*)</td>", PARSER.render(with_whole_rows(table))) == cells


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["|", " | ", "`", "``", "\\", " ", "Z"]), max_size=20).map("".join))
def test_no_row_loses_a_word(row):
    assert PARSER.render(with_whole_rows(f"| a | b |\n|-|-|\n|{row}\n")).count("Z") == row.count("Z")


def test_a_table_in_a_code_block_is_left_alone():
    text = "```\n| a |\n|-|\n| b | c |\n```"

    assert with_whole_rows(text) == text


@pytest.mark.parametrize("channel", ["slack:C1", "discord:1", "room:dev"])
def test_each_platform_shows_all_the_words_of_a_row(channel):
    (part,) = outbox.parts_of(Place(channel), "| type | note |\n|-|-|\n| `str | None` | may be missing |")

    assert re.search(r"str \| None.*may be missing", str(render(part.text)))


def test_a_room_takes_a_long_answer_in_one_post():
    assert [part.as_file for part in outbox.parts_of(Place("room:dev"), "word " * 19_000)] == [False]
