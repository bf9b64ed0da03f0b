"""Read the options of `codex` that can restrict a session. Its sandbox and approvals are in the session's own file."""

import contextlib
import re
import tomllib
from collections.abc import Iterator

import psutil

from runtimes import restrictions
from runtimes.codex.home import codex_home
from runtimes.records import Json
from runtimes.restrictions import Option, Restrictions

_OPTIONS = (
    Option("--profile", ("-p",), is_shown=True),
    Option("--config", ("-c",), adds_up=True),
    Option("--disable", adds_up=True, is_shown=True),
)
RESTRICTIONS = restrictions.Store("codex", _OPTIONS)
# The pattern's first line has the settings that the session's file records. Those on its second line restrict nothing.
_NOT_CARRIED = re.compile(
    r"(model(?!_providers|_instructions)|sandbox|approval|default_permissions|profile|projects|service_tier)"
    r"|(tui|notice|notify|history|analytics|feedback|otel|file_opener|personality|hide_|show_|check_for|log_dir)"
)


def _restricting_settings(table: Json, prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yield the settings in a config table that can restrict a session."""
    for key, value in table.items():
        name = prefix + key
        enables_a_feature = name.startswith("features.") and value is True
        if key == "features" and isinstance(value, dict):
            yield from _restricting_settings(value, "features.")
        elif not _NOT_CARRIED.match(name) and not enables_a_feature:
            yield name, value


def _parse_override(setting: str) -> Json:
    """Parse `-c key=value` as Codex does: the value is TOML, or else a plain string."""
    key, _, value = setting.partition("=")
    try:
        return {key.strip(): tomllib.loads(f"value = {value}")["value"]}
    except tomllib.TOMLDecodeError:
        return {key.strip(): value.strip()}


def of_terminal(reference: str) -> Restrictions | None:
    """Return the restrictions of the terminal or daemon that has the session's file open, or None if none has."""
    for process in restrictions.terminals_named("codex"):
        with contextlib.suppress(psutil.Error):
            if any(reference in file.path for file in process.open_files()):
                given = restrictions.given_to(process, _OPTIONS)
                settings = given.get("--config", ())
                given["--config"] = [
                    setting for setting in settings if dict(_restricting_settings(_parse_override(setting)))
                ]
                return {name: values for name, values in given.items() if values}
    return None


def _profile(name: str) -> Json:
    file = codex_home() / f"{name}.config.toml"
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except (OSError, ValueError):
        raise restrictions.cannot_apply(f"--profile {name}", f"`{file.name}` cannot be read") from None


def as_config(given: Restrictions) -> Json:
    """Return the restrictions as settings for a resume. They override each other in the order that Codex uses."""
    layers = [*map(_profile, given.get("--profile", ())), *map(_parse_override, given.get("--config", ()))]
    layers += [{f"features.{feature}": False} for feature in given.get("--disable", ())]
    config: Json = {}
    for layer in layers:
        config.update(_restricting_settings(layer))
    return config


def check_kept_by(running_with: Restrictions, recorded: Restrictions) -> None:
    """Raise `Blocked` unless the daemon already has every recorded restriction.

    The daemon's settings cannot be changed for one session.
    """
    in_force = as_config(running_with)
    if missing := [key for key, value in as_config(recorded).items() if in_force.get(key) != value]:
        raise restrictions.cannot_apply(f"--config {missing[0]}", "a terminal without it has the session. Quit that")
