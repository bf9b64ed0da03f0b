from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from platforms.markdown import split

PARSER = MarkdownIt("commonmark", {"html": False}).enable("table")


def code_in(text):
    return "".join(token.content for token in PARSER.parse(text + "\n") if token.type == "fence")


def blocks_in(text):
    """Count each heading, and each run of other blocks."""
    kinds = [token.type for token in PARSER.parse(text) if token.level == 0 and token.nesting >= 0]
    runs = groupby(kinds, lambda kind: kind == "heading_open")
    return sum(len(list(run)) if is_heading else 1 for is_heading, run in runs)


def letters(text):
    return [character for character in text if character in "abc"]


LINES = st.lists(st.text("abc ", min_size=1, max_size=150).filter(str.strip).map(str.strip), min_size=1, max_size=12)
BLOCKS = st.one_of(
    LINES.map("\n".join),
    LINES.map(lambda lines: "\n".join(f"# {line}" for line in lines)),
    LINES.map(lambda lines: "\n".join(["```py", *lines, "```"])),
    LINES.map(lambda lines: "\n".join(["````", "```", *lines, "```", "````"])),
    LINES.map(lambda lines: "\n".join(["~~~", *lines, "~~~"])),
    LINES.map(lambda lines: "\n".join(["10. x", *(f"    {line}" for line in ("```", *lines, "```"))])),
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(BLOCKS, min_size=1, max_size=8).map("\n\n".join), st.integers(60, 400))
def test_chunks_fit_lose_nothing_and_keep_code_as_code(text, limit):
    chunks = split(text, limit, max_blocks=5)

    assert all(len(chunk) <= limit for chunk in chunks)
    assert all(blocks_in(chunk) <= 5 for chunk in chunks)
    assert letters("".join(chunks)) == letters(text)
    assert letters("".join(map(code_in, chunks))) == letters(code_in(text))
    assert all("after" not in code_in(chunk + "\n\nafter") for chunk in chunks), "a fence was left open"


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from(["`" * 3, "`" * 300, "~~~", "> ", "- ", "|", "|-|", "\n", "\r", "    ", "a" * 700, "b"]),
        max_size=60,
    )
)
def test_any_text_is_cut_to_size(pieces):
    text = "".join(pieces)
    chunks = split(text, 2000, max_blocks=5)
    assert all(len(chunk) <= 2000 for chunk in chunks)
    assert len(letters("".join(chunks))) >= len(letters(text))


def test_a_long_table_repeats_its_head():
    head = "| n |\n| - |\n"
    chunks = split(head + "".join(f"| {number} |\n" for number in range(30)), 80, 5)
    assert len(chunks) > 1
    assert all(chunk.startswith(head) for chunk in chunks)
    assert [row for chunk in chunks for row in chunk.splitlines()[2:]] == [f"| {number} |" for number in range(30)]


def test_a_run_of_paragraphs_lists_and_fences_counts_as_one_block():
    text = "\n\n".join(["words", "- an item", "```\ncode\n```"] * 50)

    assert split(text, 10_000, 5) == [text]


@pytest.mark.parametrize("block", ["# a heading", "***", "> a quote", "| a |\n|-|\n| b |"])
def test_other_blocks_count_singly_and_end_a_run(block):
    pair = f"{block}\n\nwords"

    chunks = split("\n\n".join([pair] * 4), 10_000, 4)

    assert [chunk.strip() for chunk in chunks] == [f"{pair}\n\n{pair}"] * 2


def test_headings_inside_a_list_count_too():
    chunks = split("- # a heading\n" * 10, 10_000, 5)

    assert [chunk.count("#") for chunk in chunks] == [2] * 5
