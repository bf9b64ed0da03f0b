"""Finds every hint in the source: inline code that tells a person which control to type."""

import ast
import functools
import re
from pathlib import Path

from relay.hub.controls import CONTROLS, help_text

ROOT = Path(__file__).parents[2]
# These are typed in an agent's own terminal, and the text around them says so.
OF_THE_AGENTS = {"clear", "login", "permissions", "reload", "reload-plugins", "relay-attach", "trust"}
_CHAT_PACKAGES = ("relay/hub", "relay/bridge", "relay/demo", "runtimes")
# In "`/pick` takes a number", the control is only named.
_HINT = re.compile(r"`(/[a-z][a-z-]*(?: [^`]*)?)`(?! takes)")
_FILLINGS = [
    (r"\{\w*\.?OPTION\}", "--read-only"),
    (r"\{_USAGE\}|RUNTIME DIRECTORY", "codex ~/src/shop"),
    (r"\{name\}", " @coder"),
    (r"(?<=/model )NAME", "large"),
    (r"(?<=/effort )NAME", "high"),
    (r"(?<=/profile )NAME", "deep"),
    (r"(?:(?<=/trigger pause )|(?<=/trigger resume )|(?<=/trigger remove ))\S+", "ci"),
    (r"(?<=/schedule )(pause|resume|run|remove) \S+", r"\1 1"),
    (r"(?<=/skill )NAME ARGS", "review the parser"),
    (r"\{[\w.]*name\}|NAME", "coder"),
    (r"\{[\w.]*mode\}", "read-only"),
    (r"\{similar\[0\]\}|WORD", "status"),
    (r"\{[\w.]*id\}|\{task\.command\}|ID", "12"),
    (r"NUMBER", "2"),
    (r"\{task\}", "fix the failing test"),
    (r"PERSON", "@Max"),
    (r"TEXT|REASON", "some words"),
    (r"PATH", "notes.txt"),
]


def _texts(tree):
    """Yield each string that is not a docstring. In an f-string, each expression stands in braces."""
    skipped = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    skipped |= {id(part) for node in ast.walk(tree) if isinstance(node, ast.JoinedStr) for part in node.values}
    for node in ast.walk(tree):
        if id(node) in skipped:
            continue
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif isinstance(node, ast.JoinedStr):
            yield "".join(
                part.value if isinstance(part, ast.Constant) else f"{{{ast.unparse(part.value)}}}"
                for part in node.values
            )


def in_the_source():
    """Return the hints as they are written, with their placeholders."""
    paths = [path for package in _CHAT_PACKAGES for path in (ROOT / package).rglob("*.py")]
    found = {hint for path in paths for text in _texts(ast.parse(path.read_text())) for hint in _HINT.findall(text)}
    return sorted(hint for hint in found if hint[1:].split()[0] not in OF_THE_AGENTS)


def filled_in(hint):
    """Put a value in place of each placeholder, as the bot or a person would."""
    for placeholder, value in _FILLINGS:
        hint = re.sub(placeholder, value, hint)
    return hint


@functools.cache
def every_hint():
    """Return the hints, filled in. Those that are built from a control's word are covered too."""
    hints = {f"/{word}" for word, control in CONTROLS.items() if not control.args.is_required}
    hints |= {f"/{word} {example}" for word, example in help_text.EXAMPLES.items()}
    hints |= {filled_in(written) for written in in_the_source()}
    unfilled = [hint for hint in hints if "{" in hint]
    assert not unfilled, f"add fillings for {unfilled} to tests/support/hints.py"
    return sorted(hints - {"/ask"})  # The person is told to put this one before their text, so it is `/ask TEXT`.
