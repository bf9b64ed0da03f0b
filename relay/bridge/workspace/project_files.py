"""Reads one of a project's files for `/get`, and decides which files must never be posted to chat."""

import asyncio
import contextlib
import fnmatch
import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path, PurePath

from relay.bridge.workspace import typed_paths
from relay.bridge.workspace.private_places import PrivatePlaces
from relay.bridge.workspace.project_secrets import ENV_FILES
from relay.common import open_databases
from relay.common.redact import holds_private_key, large, redact_file
from relay.common.text import size
from relay.errors import RelayError
from relay.protocol.messages import MAX_FILE_BYTES
from runtimes.system import path_of_open_file

_PRIVATE_NAMES = (
    ".git .ssh .aws .gnupg .kube .netrc .npmrc .pypirc .pgpass .htpasswd .vault-token "
    ".git-credentials credentials credentials.json .credentials.json auth.json web-token "
    "kubeconfig *.kubeconfig *.tfstate *.tfstate.backup "
    "id_rsa* id_dsa* id_ecdsa* id_ed25519* "
    "*.pem *.key *.p12 *.pfx *.jks *.keystore *.ppk"
)
_PRIVATE_NAME = re.compile("|".join(map(fnmatch.translate, (*ENV_FILES, *_PRIVATE_NAMES.split()))))
_EXAMPLES = (".env.example", ".env.sample", ".env.template")  # These are meant to be published.
_IMAGE_OR_PDF = re.compile(rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0{4}|%PDF-", re.DOTALL)
_NOT_IN_TEXT = re.compile(rb"[\x00-\x06\x0e-\x19]")
_CREDENTIALS = "That looks like a file of keys or credentials, so it is not posted. Read it on the agent's machine."
_IN_A_PRIVATE_PLACE = (
    "The relay posts nothing from its own folders, an agent's folders, or the hidden files and folders of home. "
    "Read it on the agent's machine."
)


@dataclass(frozen=True, slots=True)
class ProjectFile:
    name: str
    data: bytes
    is_masked: bool = False
    is_unchecked: bool = False  # It is not text, an image or a PDF, so it may hold secrets that were not seen.


def has_private_name(path: str | PurePath) -> bool:
    """Return whether a file, or a folder on the way to it, is named like one that holds credentials."""
    return any(_PRIVATE_NAME.match(part) for part in str(path).lower().split("/") if part not in _EXAMPLES)


def is_withheld(directory: Path, name: str, private: PrivatePlaces, *, content: bytes | None = None) -> bool:
    """Return whether a file must be left out of a patch. With `content`, judge that and not what is on the disk.

    A file with a private key is left out whole. A patch's lines could begin inside the key, where masking would not
    recognise it.
    """
    path = directory / name
    if has_private_name(name) or private.contains(path):
        return True
    if content is None:
        if open_databases.contains(path):
            return True
        content = _content_if_any(path)
    return holds_private_key(content.replace(b"\0", b"").decode("latin-1"))  # UTF-16 has a NUL beside each letter.


def _content_if_any(path: Path) -> bytes:
    with contextlib.suppress(OSError):  # The file may have been deleted.
        status = path.lstat()
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
            return path.read_bytes()
    return b""


async def read(directory: Path, requested: str, private: PrivatePlaces) -> ProjectFile:
    """Return the requested file with its secrets masked, or raise an error that says why it is not posted.

    `directory` is the session's, and must be a real path.
    """
    unmasked = await asyncio.to_thread(_read_if_allowed, directory, requested, private)
    file = await large.run(_masked, unmasked)
    if not file:
        raise RelayError(_CREDENTIALS)
    return file


def _masked(file: ProjectFile) -> ProjectFile | None:
    """Return the file with its secrets masked, or None if it holds a private key."""
    data = file.data
    if holds_private_key(data.decode("latin-1")):
        return None
    if _IMAGE_OR_PDF.match(data):
        return file
    masked = redact_file(data)
    return ProjectFile(file.name, masked, is_masked=masked != data, is_unchecked=bool(_NOT_IN_TEXT.search(data)))


def _read_if_allowed(directory: Path, requested: str, private: PrivatePlaces) -> ProjectFile:
    path = typed_paths.meant(directory, requested)
    if ".." in path.parts or "\0" in requested or not Path(os.path.realpath(path)).is_relative_to(directory):
        raise RelayError("Only files inside the session's directory can be posted, with no `..` and no link out of it.")
    if private.contains(path) or open_databases.contains(path):
        raise RelayError(_IN_A_PRIVATE_PLACE)
    real, data = _read_inside(directory, path, private)
    if has_private_name(path.name) or has_private_name(real.relative_to(directory)):
        raise RelayError(_CREDENTIALS)
    if not data:
        raise RelayError("That file is empty.")
    return ProjectFile(path.name, data)


def _read_inside(directory: Path, path: Path, private: PrivatePlaces) -> tuple[Path, bytes]:
    """Return a file's real path and its data. It is checked again once open, since the agent may have swapped it."""
    try:
        real = path.resolve(strict=True)
        # Do not follow a link that has just been put there, and do not block on a pipe.
        descriptor = os.open(real, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except (OSError, RuntimeError) as error:  # `resolve` raises `RuntimeError` for a loop.
        why = error.strerror if isinstance(error, OSError) else "it is a loop of links"
        raise RelayError(f"That cannot be read: {why}. Give its path from the session's directory.") from None
    try:
        real = path_of_open_file(descriptor) or real
        if not (stat.S_ISREG(os.fstat(descriptor).st_mode) and real.is_relative_to(directory)):
            raise RelayError("That is not a file. Name one file inside the session's directory.")
        if private.contains(real):
            raise RelayError(_IN_A_PRIVATE_PLACE)
        with open(descriptor, "rb", closefd=False) as file:
            data = file.read(MAX_FILE_BYTES + 1)
    finally:
        os.close(descriptor)
    if len(data) > MAX_FILE_BYTES:
        raise RelayError(f"That file is over the limit of {size(MAX_FILE_BYTES)}. Ask the agent for a part of it.")
    return real, data
