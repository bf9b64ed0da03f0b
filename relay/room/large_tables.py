"""Shows a message's tables as plain text once they have too many cells, since each cell costs kilobytes to render."""

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, table

MOST_CELLS = 3000  # in all the tables of one message


def plugin(parser: MarkdownIt) -> None:
    parser.block.ruler.before("table", "large_table", _as_text)


def _as_text(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    if silent or not table(state, first, end, True):
        return False
    after = first + 2
    while after < end and not state.isEmpty(after) and state.sCount[after] >= state.blkIndent:
        after += 1
    columns = state.getLines(first + 1, first + 2, state.blkIndent, False).strip("| \t").count("|") + 1
    cells = state.env.get("table_cells", 0) + columns * (after - first - 1)
    if cells <= MOST_CELLS:
        state.env["table_cells"] = cells
        return False
    state.push("code_block", "code", 0).content = state.getLines(first, after, state.blkIndent, True)
    state.line = after
    return True
