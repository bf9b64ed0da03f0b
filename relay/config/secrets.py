"""Reads and saves the relay's own secrets, such as its chat tokens.

A secret can be in the environment, in a credential that systemd passes to the service, in `secrets.env`, or in a file
encrypted by `systemd-creds`. The last two are beside the config. Encrypting for a user needs systemd 256 or later.
"""

import io
import os
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path

from dotenv.parser import parse_stream

from relay.common.private_files import write_privately
from relay.common.redact import hide
from relay.config import addresses
from relay.errors import SetUpError

FILE_NAME = "secrets.env"
ENCRYPTED_FOLDER = "credentials"
VOICE_KEY = "VOICE_API_KEY"
_BUILT_IN_NAMES = ("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "DISCORD_TOKEN", "RELAY_TOKEN", VOICE_KEY)


def take(config_path: Path) -> dict[str, str]:
    """Read the secrets, have them masked, and take them out of the environment so that no agent inherits them.

    The environment wins over a systemd credential, that over `secrets.env`, and that over an encrypted file.
    """
    names = set(_BUILT_IN_NAMES)
    for adapter in addresses.platform_adapters().values():
        names.update(adapter.secrets)
    credentials = os.environ.pop("CREDENTIALS_DIRECTORY", "")
    sources = [
        {} if credentials else _from_encrypted(config_path),  # systemd has already decrypted a service's.
        _from_file(config_path.with_name(FILE_NAME), names),
        _from_credentials(credentials, names),
        {name: os.environ.pop(name, "") for name in names},
    ]
    secrets = {}
    for source in sources:
        for name, text in source.items():
            if value := text.strip():
                secrets[name] = value
                hide(value)
    return secrets


def save(config_path: Path, secrets: Mapping[str, str | None]) -> Path:
    """Write secrets to `secrets.env`, and return its path. None removes a secret. The file's other lines stay."""
    path = config_path.with_name(FILE_NAME)
    lines = list(parse_stream(io.StringIO(path.read_text("utf-8-sig") if path.exists() else "")))
    kept = "".join(line.original.string for line in lines if line.key not in secrets).strip()
    added = [f"{name}={shlex.quote(value)}" for name, value in secrets.items() if value]
    write_privately(path, "\n".join(filter(None, [kept, *added])) + "\n")
    return path


def encrypted_files(config_path: Path) -> list[Path]:
    """Return the files of the encrypted secrets. Each is named after its secret."""
    return sorted(config_path.with_name(ENCRYPTED_FOLDER).glob("*.cred"))


def save_encrypted(config_path: Path, secrets: Mapping[str, str]) -> bool:
    """Encrypt and save secrets. Return False, and write nothing, unless each one can be decrypted again."""
    encrypted = {name: _systemd_creds("encrypt", name, value) or "" for name, value in secrets.items()}
    if any(_systemd_creds("decrypt", name, encrypted[name]) != value for name, value in secrets.items()):
        return False
    for name, text in encrypted.items():
        write_privately(config_path.with_name(ENCRYPTED_FOLDER) / f"{name}.cred", text)
    return True


def _systemd_creds(verb: str, name: str, text: str) -> str | None:
    """Encrypt or decrypt a text. Return None if `systemd-creds` is missing, too old, or fails."""
    command = ["systemd-creds", "--user", verb, f"--name={name}", "-", "-"]
    try:
        return subprocess.run(command, input=text, capture_output=True, text=True, check=True, timeout=30).stdout
    except (OSError, subprocess.CalledProcessError, subprocess.TimeoutExpired):
        return None


def _from_encrypted(config_path: Path) -> dict[str, str]:
    """Decrypt the saved secrets. One that cannot be decrypted counts as unset, so `relay init` can replace it."""
    files = encrypted_files(config_path)
    return {file.stem: _systemd_creds("decrypt", file.stem, file.read_text()) or "" for file in files}


def _from_credentials(folder: str, names: set[str]) -> dict[str, str]:
    paths = [Path(folder, name) for name in names] if folder else []
    return {path.name: path.read_text(errors="replace") for path in paths if path.is_file()}


def _from_file(path: Path, names: set[str]) -> dict[str, str]:
    """Read `secrets.env`. Refuse it if other accounts can read it, or if a line is not one of the known secrets."""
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
            text = line.original.string
            blank_lines_before = text.removesuffix(text.lstrip()).count("\n")  # The parser counts them as part of it.
            number = line.original.line + blank_lines_before
            raise SetUpError(f"In {path}, line {number}: write NAME=value, with one of {', '.join(sorted(names))}.")
    return {line.key: line.value for line in lines if line.key and line.value}
