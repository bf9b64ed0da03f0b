from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from platforms.markdown import split

PARSER = MarkdownIt("commonmark", {"html": False}).enable("table")


def code_in(text):
    return "".join(token.content for token in PARSER.parse(text + "\n") if token.type == "fence")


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
    assert all(sum(token.level == 0 and token.nesting >= 0 for token in PARSER.parse(chunk)) <= 5 for chunk in chunks)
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
