"""Secrets encrypted by `systemd-creds`, which can do that for a user from systemd 256 on."""

import contextlib
import subprocess
from collections.abc import Mapping
from pathlib import Path

from relay.common.private_files import write_privately

FOLDER = "credentials"  # beside the config


def files(config_path: Path) -> list[Path]:
    return sorted(config_path.with_name(FOLDER).glob("*.cred"))


def _run(verb: str, name: str, given: str) -> str | None:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        command = ["systemd-creds", "--user", verb, f"--name={name}", "-", "-"]
        return subprocess.run(command, input=given, capture_output=True, text=True, check=True, timeout=30).stdout
    return None


def read(config_path: Path) -> dict[str, str]:
    return {file.stem: _run("decrypt", file.stem, file.read_text()) or "" for file in files(config_path)}


def write(config_path: Path, secrets: Mapping[str, str]) -> bool:
    """False, with nothing written, unless each one also decrypts."""
    sealed = {name: _run("encrypt", name, value) or "" for name, value in secrets.items()}
    if any(_run("decrypt", name, sealed[name]) != value for name, value in secrets.items()):
        return False
    for name, text in sealed.items():
        write_privately(config_path.with_name(FOLDER) / f"{name}.cred", text)
    return True
