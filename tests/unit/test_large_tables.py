"""A table that would be slow to open is shown as text."""

from relay.room.rendering import render


def table(rows):
    return "\n".join(["| a | b | c |", "|---|---|---|", *(f"| {row} | **x** | <y> |" for row in range(rows))])


def test_a_table_of_3000_cells_is_still_a_table():
    assert [node[0] for node in render(table(999))] == ["table"]


def test_a_larger_table_is_shown_whole_as_text_between_its_paragraphs():
    nodes = render(f"Before:\n{table(1000)}\n\nAfter.")

    assert nodes == [["p", {}, "Before:"], ["pre", {"language": ""}, table(1000)], ["p", {}, "After."]]


def test_the_limit_is_for_all_the_tables_of_a_message():
    nodes = render("\n\n".join([table(600), table(600), table(2)]))

    assert [node[0] for node in nodes] == ["table", "pre", "table"]


def test_a_large_table_stays_inside_its_quotation():
    quoted = "\n".join(f"> {line}" for line in table(1000).splitlines())

    assert render(quoted) == [["blockquote", {}, ["pre", {"language": ""}, table(1000)]]]
