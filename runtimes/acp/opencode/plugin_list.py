"""Add the relay's plugin to OpenCode's list of terminal plugins, and take it out again.

OpenCode joins the lists in `tui.json` and `tui.jsonc`. A file with comments is never rewritten, which would lose them.
"""

import contextlib
import json
import os
from pathlib import Path

from runtimes.base import Blocked, Cause
from runtimes.records import Json

FOLDER_NAME = "agent-relay"
_ENTRY = f"./{FOLDER_NAME}/index.js"
_QUOTED = json.dumps(_ENTRY)


def config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "opencode"


def _files() -> list[Path]:
    # OpenCode moves old settings into `tui.json` only while there is none, so that name is the second choice.
    return [config_folder() / "tui.jsonc", config_folder() / "tui.json"]


def _plain_settings(file: Path) -> Json | None:
    """Return the file's settings, or None if rewriting it would lose something."""
    with contextlib.suppress(OSError, ValueError):
        settings = json.loads(file.read_text())
        if isinstance(settings, dict) and isinstance(settings.get("plugin", []), list):
            return settings
    return None


def _names_the_plugin(file: Path) -> bool:
    try:
        lines = file.read_text().splitlines()
    except (OSError, ValueError):
        return False
    return any(_QUOTED in line and not line.lstrip().startswith("//") for line in lines)


def _write(file: Path, settings: Json) -> None:
    try:
        if settings or file.is_symlink():
            file.write_text(json.dumps(settings, indent=2, ensure_ascii=False) + "\n")
        else:
            file.unlink()
    except OSError as error:
        raise Blocked(Cause.PROGRAM, f"{file} could not be written: {error.strerror}. Check its permissions.") from None


def is_listed() -> bool:
    return any(map(_names_the_plugin, _files()))


def add() -> None:
    """List the plugin. A new file is preferred to a change in one of the user's."""
    if is_listed():
        return
    for file in sorted(_files(), key=os.path.lexists):
        settings = _plain_settings(file) if os.path.lexists(file) else {}
        if settings is not None:
            _write(file, settings | {"plugin": [*settings.get("plugin", []), _ENTRY]})
            return
    message = f'{_files()[0]} is not plain JSON, so the relay leaves it alone. Add {_QUOTED} to its "plugin" list.'
    raise Blocked(Cause.PROGRAM, message)


def remove() -> None:
    for file in filter(_names_the_plugin, _files()):
        settings = _plain_settings(file)
        if settings is None:
            advice = f'Take {_QUOTED} out of its "plugin" list, and run this again.'
            raise Blocked(Cause.PROGRAM, f"{file} is not plain JSON, so the relay leaves it alone. {advice}")
        others = [entry for entry in settings.pop("plugin", []) if entry != _ENTRY]
        _write(file, settings | {"plugin": others} if others else settings)
