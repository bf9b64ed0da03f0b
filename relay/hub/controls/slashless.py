"""Tells `@relay get notes.txt`, which is a control without its slash, from `@relay get the tests passing`.

All that follows the word must have the form of that control's arguments. Nothing that answers a request, gives access
or changes what an agent may do is listed here, and nor is what could be a reply to the agent, such as `pick 2`.
"""

import re

from relay.common import keyboards

_LONGEST = 300
_PLEASE = re.compile(r"(?i),? please[.!]?$")
_ID = r"#?[0-9]{1,15}"
_ON_OR_OFF = "on|off"
_ID_AND_ANSWER = f"{_ID}(?: yes| no)?|yes|no"
# `retry 12` and `cancel 12` count only where the bot has offered them, since the number may be a build's.
_FORMS = {
    "budget": r"\$?[0-9][0-9.,]*[km]? ?(?:tokens|dollars)(?: (?:a|per) (?:turn|day|week|month))?|\$[0-9.]+",
    "context": _ON_OR_OFF,
    "default": _ON_OR_OFF,
    "diff": f"{_ID}|branch",
    "effort": "none|minimal|low|medium|high|xhigh|max|default",
    "interrupt": _ID,
    "log": _ID,
    "model": r"[a-z][\w./:-]*[0-9][\w.:-]*|default",
    "mute": r"[0-9]+ ?(?:[smhd]|mins?|minutes?|hours?|days?)",
    "pin": _ON_OR_OFF,
    "redo": _ID_AND_ANSWER,
    "rewind": _ID_AND_ANSWER,
    "schedule": rf"(?s:[\"\u201c\u201e][^\n]*[0-9][^\n]*[\"\u201c\u201d] .+)|(?:pause|resume|run|remove) {_ID}",
    "undecide": _ID,
    "undo": _ID_AND_ANSWER,
    "verbose": "quiet|normal|full",
    "watch": _ON_OR_OFF,
}
_FILE = re.compile(r"(?:[^:?\n]*[^.:?\s])?\.[A-Za-z]\w*|(?:[^:?\n]*/)?(?:Makefile|Dockerfile|README|LICENSE)")
_QUOTE_MARKS = "\"'`\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d"
_QUOTED = re.compile(f"[{_QUOTE_MARKS}](?P<name>[^{_QUOTE_MARKS}]+)[{_QUOTE_MARKS}]")


def _is_a_file(written: str) -> bool:
    written = keyboards.without_full_stop(written)
    if quoted := _QUOTED.fullmatch(written):
        return bool(_FILE.fullmatch(quoted["name"]))
    return len(written.split()) == 1 and bool(_FILE.fullmatch(written))


def arguments_in(word: str, rest: str) -> str | None:
    """Return the control's arguments if the rest of the message can be nothing else."""
    if len(rest) > _LONGEST:
        return None
    args = _PLEASE.sub("", rest)
    fits = _is_a_file(args) if word == "get" else word in _FORMS and re.fullmatch(_FORMS[word], args.lower())
    return args if fits else None
