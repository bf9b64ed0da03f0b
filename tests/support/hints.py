"""Finds every hint in the source: inline code that tells a person which control to type."""

import ast
import re
from pathlib import Path

from relay.hub.controls import CONTROLS, help_text

ROOT = Path(__file__).parents[2]
# These are typed in an agent's own terminal, and the text around them says so.
OF_THE_AGENTS = {"clear", "login", "permissions", "reload", "reload-plugins", "relay-attach", "trust"}
_CHAT_PACKAGES = ("relay/hub", "relay/bridge", "relay/demo", "runtimes")
# In "`/pick` takes a number", the control is only named.
_HINT = re.compile(r"`(/[a-z][a-z-]*(?: [^`]*)?)`(?! takes)")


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


def every_hint(agent, person):
    """Return the hints, filled in as a person would. Those that are built from a control's word are covered too."""
    fillings = [
        (r"\{\w*\.?OPTION\}", "--read-only"),
        (r"\{_USAGE\}|RUNTIME DIRECTORY", "codex /nowhere"),
        (r"\{name\}", f" @{agent}"),
        (r"\{[\w.]*name\}|NAME", agent),
        (r"\{[\w.]*mode\}", "read-only"),
        (r"\{similar\[0\]\}|WORD", "status"),
        (r"\{[\w.]*id\}|NUMBER|ID", "1"),
        (r"\{task\}", f"@{agent} fix the failing test"),
        (r"PERSON", person),
        (r"^/ask$", "/ask TEXT"),  # The person is told to put it before their text.
        (r"TEXT|REASON", "some words"),
        (r"PATH", "notes.txt"),
    ]
    hints = {f"/{word}" for word, control in CONTROLS.items() if not control.args.is_required}
    hints |= {f"/{word} {example}" for word, example in help_text.EXAMPLES.items()}
    for written in in_the_source():
        hint = written
        for placeholder, value in fillings:
            hint = re.sub(placeholder, value, hint)
        assert "{" not in hint, f"add a filling for {hint} to tests/support/hints.py"
        hints.add(hint)
    return sorted(hints)
