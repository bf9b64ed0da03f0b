"""Keeps Markdown tables within the size that Slack documents for a table."""

import re

from markdown_it import MarkdownIt

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")
_MOST_ROWS = 100  # including the head
_MOST_COLUMNS = 20


def within_limits(text: str) -> str:
    """Break each long table into several that repeat its head, and put each wide one into a code block."""
    if "|" not in text:
        return text
    lines = re.split(r"\r\n|\r|\n", text)
    tables = [token.map for token in _PARSER.parse(text) if token.type == "table_open" and not token.level]
    fitted = list(lines)
    for first, end in reversed(list(filter(None, tables))):
        fitted[first:end] = _fitted(lines[first:end])
    return text if fitted == lines else "\n".join(fitted)


def _fitted(table: list[str]) -> list[str]:
    head, rows = table[:2], table[2:]
    if len(re.findall("-+", head[1])) > _MOST_COLUMNS:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", "\n".join(table)))])
        return [fence, *table, fence]
    step = _MOST_ROWS - 1
    fitted = head + rows[:step]
    for start in range(step, len(rows), step):
        fitted += ["", *head, *rows[start : start + step]]
    return fitted
