"""The relay's secrets: read once, then taken out of the environment so that no agent inherits them."""

import io
import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from dotenv.parser import parse_stream

from relay.common.private_files import write_privately
from relay.common.redact import hide
from relay.config import addresses, sealed
from relay.errors import SetUpError

FILE_NAME = "secrets.env"
_ALWAYS = ("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "DISCORD_TOKEN", "RELAY_TOKEN")


def take(config_path: Path) -> dict[str, str]:
    """The environment wins over a systemd credential, and that over the file beside the config."""
    names = {*_ALWAYS, *(name for adapter in addresses.platform_adapters().values() for name in adapter.secrets)}
    credentials = os.environ.pop("CREDENTIALS_DIRECTORY", "")
    sources = [
        {} if credentials else sealed.read(config_path),
        _from_file(config_path.with_name(FILE_NAME), names),
        _from_credentials(credentials, names),
        {name: os.environ.pop(name, "") for name in names},
    ]
    secrets = {}
    for source in sources:
        for name, written in source.items():
            if value := written.strip():
                secrets[name] = value
                hide(value)
    return secrets


def save(config_path: Path, secrets: Mapping[str, str | None]) -> Path:
    """None takes one out. The file's other lines stay."""
    path = config_path.with_name(FILE_NAME)
    lines = list(parse_stream(io.StringIO(path.read_text("utf-8-sig") if path.exists() else "")))
    kept = "".join(line.original.string for line in lines if line.key not in secrets).strip()
    added = [f"{name}={shlex.quote(value)}" for name, value in secrets.items() if value]
    write_privately(path, "\n".join(filter(None, [kept, *added])) + "\n")
    return path


def _from_credentials(folder: str, names: set[str]) -> dict[str, str]:
    paths = [Path(folder, name) for name in names] if folder else []
    return {path.name: path.read_text(errors="replace") for path in paths if path.is_file()}


def _from_file(path: Path, names: set[str]) -> dict[str, str]:
    try:
        if path.stat().st_mode & 0o077:
            raise SetUpError(f"Other accounts can read {path}. Run: chmod 600 {shlex.quote(str(path))}")
        with path.open(encoding="utf-8-sig") as file:
            lines = [line for line in parse_stream(file) if line.key or line.error]
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise SetUpError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SetUpError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    for line in lines:
        if line.key not in names or line.value is None:
            # The line itself is not shown: it may well be a token.
            written = line.original.string
            number = line.original.line + written[: len(written) - len(written.lstrip())].count("\n")
            raise SetUpError(f"In {path}, line {number}: write NAME=value, with one of {', '.join(sorted(names))}.")
    return {line.key: line.value for line in lines if line.key and line.value}
