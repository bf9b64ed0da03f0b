"""Collects every control, and recognises one in what a person wrote."""

from collections.abc import Iterable
from types import ModuleType

from platforms.base import ControlUsage
from relay.hub import features
from relay.hub.control_kit import AdminControl, Control, ControlCall, Scope, control, split_first_word
from relay.hub.controls import agent, answers, commands, people, records, settings
from relay.store.tables import Role

_BUILT_IN_MODULES = [agent, answers, commands, people, records, settings]
_BUTTON_LABELS = {"stop": "interrupt", "skip": "cancel"}  # People type what they have seen on a button.
_WHO_MAY_USE = {Role.MEMBER: "", Role.OPERATOR: " (operators)", Role.OWNER: " (owner)", None: " (admins)"}


@control("help", Role.MEMBER, "list the controls", scope=Scope.CHANNEL, after_detach=True)
def _help(call: ControlCall) -> str:
    lines = [
        f"Write a control as `{call.prefix} WORD`, or as `/WORD` in a message to me. `@NAME` after it picks an agent."
    ]
    for role, who in _WHO_MAY_USE.items():
        for each in CONTROLS.values():
            if role is (each.role if isinstance(each, Control) else None):
                usage = f"{each.word} {each.args.help}".strip()
                lines.append(f"- `{usage}`: {each.summary}{who}")
    return "\n".join(lines)


def _collect(modules: Iterable[ModuleType]) -> dict[str, Control | AdminControl]:
    """Return the controls that the modules declare, by word and in alphabetical order."""
    found: dict[str, Control | AdminControl] = {_help.word: _help}
    for module in modules:
        for value in vars(module).values():
            if isinstance(value, Control | AdminControl) and found.setdefault(value.word, value) is not value:
                raise ValueError(f"{module.__name__} declares the control `{value.word}`, which already exists.")
    return dict(sorted(found.items()))


CONTROLS = _collect([*_BUILT_IN_MODULES, *features.CONTROL_MODULES])


def split_line(line: str) -> tuple[str, str]:
    """Return the word and the arguments of a control as it was typed. An empty line asks for help."""
    first, args = split_first_word(line)
    word = first.lower().removeprefix("/") if first else "help"
    return _BUTTON_LABELS.get(word, word), args


def parse(text: str, prefix: str, *, mentioned: bool) -> tuple[str, str] | None:
    """Return the word and the arguments if a message's text is a control, or None if it is a prompt."""
    first, rest = split_first_word(text)
    if first.lower() == prefix.lower():
        return split_line(rest)
    word, args = split_line(text)
    looks_like_one = first.startswith("/") or not rest
    return (word, args) if mentioned and looks_like_one and word in CONTROLS else None


def needs_no_agent(word: str) -> bool:
    """Return whether the control works in a channel that has no agent, as an admin's control does."""
    return isinstance(CONTROLS.get(word), AdminControl)


def usages() -> list[ControlUsage]:
    """Describe the controls for a platform's menu. One with no arguments can still be given an agent's name."""
    return [
        ControlUsage(word, each.args.help or ("" if each is _help else "[AGENT]"), each.summary, each.rare)
        for word, each in CONTROLS.items()
    ]
