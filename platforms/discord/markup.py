"""Rewrites the Markdown that Discord does not render: tables, and fences other than three backticks."""

import re

from platforms import tables

_WIDEST_GRID = 70  # a code block wraps at about this, which would undo the columns


def readable(text: str) -> str:
    """Return the text with its tables and code fences in forms that Discord shows well."""
    return tables.rewritten(text, _WIDEST_GRID, _fenced, with_fences=True)


def _fenced(code: str, language: str) -> str:
    # Discord ends a block at any three backticks, so those inside get a zero-width space.
    broken = re.sub("(?<=``)(?=`)", "\u200b", code)
    return f"```{language.replace('`', '')}\n{broken}```"
