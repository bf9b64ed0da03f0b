"""Reading one of the project's files for chat."""

import contextlib
import fnmatch
import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path, PurePath

from relay.bridge.workspace.private_places import PrivatePlaces
from relay.bridge.workspace.project_secrets import ENV_FILES
from relay.common import open_databases
from relay.common.redact import holds_private_key, redact_file
from relay.common.text import size
from relay.errors import RelayError
from relay.protocol.messages import MAX_FILE_BYTES

_PRIVATE = (
    *ENV_FILES,
    *(".git", ".ssh", ".aws", ".gnupg", ".kube", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".vault-token"),
    *(".git-credentials", "credentials", "credentials.json", ".credentials.json", "auth.json", "web-token"),
    *("kubeconfig", "*.kubeconfig", "*.tfstate", "*.tfstate.backup"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk"),
)
_EXAMPLES = (".env.example", ".env.sample", ".env.template")  # which are meant to be published
_IMAGE_OR_PDF = re.compile(rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0{4}|%PDF-", re.DOTALL)
_NOT_IN_TEXT = re.compile(rb"[\x00-\x06\x0e-\x19]")
_CREDENTIALS = "That looks like a file of keys or credentials, so it is not posted. Read it at the desk."
_IN_A_PRIVATE_PLACE = (
    "The relay posts nothing from its own folders, an agent's folders, or the hidden files and folders of home. "
    "Read it at the desk."
)


@dataclass(frozen=True, slots=True)
class ProjectFile:
    name: str
    data: bytes
    is_masked: bool = False
    is_unchecked: bool = False  # it is no text, image or PDF, and so it may hold anything


def _is_private(path: PurePath) -> bool:
    parts = [part.lower() for part in path.parts if part.lower() not in _EXAMPLES]
    return any(fnmatch.fnmatch(part, pattern) for part in parts for pattern in _PRIVATE)


def is_withheld(directory: Path, name: str, private: PrivatePlaces) -> bool:
    """From a patch, whose context lines could begin inside a key."""
    if _is_private(PurePath(name)) or private.include(directory / name) or open_databases.include(directory / name):
        return True
    with contextlib.suppress(OSError):
        if stat.S_ISREG((status := (directory / name).lstat()).st_mode) and status.st_size <= MAX_FILE_BYTES:
            return holds_private_key((directory / name).read_text("latin-1"))
    return False


def read(directory: Path, written: str, private: PrivatePlaces) -> ProjectFile:
    """`directory` is a real path."""
    path = Path.home().resolve() / written[2:] if written.startswith("~/") else directory / written
    if ".." in path.parts or "\0" in written or not Path(os.path.realpath(path)).is_relative_to(directory):
        raise RelayError("Only files inside the session's directory can be had, with no `..` and no link out of it.")
    if private.include(path) or open_databases.include(path):
        raise RelayError(_IN_A_PRIVATE_PLACE)
    try:
        real = path.resolve(strict=True)
        # Without following, in case the agent has just swapped it; without blocking, in case it is a pipe.
        descriptor = os.open(real, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except (OSError, RuntimeError) as error:
        why = getattr(error, "strerror", "it is a loop of links")
        raise RelayError(f"That cannot be read: {why}. Give its path from the session's directory.") from None
    try:
        opened = Path(f"/proc/self/fd/{descriptor}")
        real = opened.readlink() if opened.is_symlink() else real
        if not (stat.S_ISREG(os.fstat(descriptor).st_mode) and real.is_relative_to(directory)):
            raise RelayError("That is not a file. Name one file inside the session's directory.")
        if private.include(real):
            raise RelayError(_IN_A_PRIVATE_PLACE)
        with open(descriptor, "rb", closefd=False) as file:
            data = file.read(MAX_FILE_BYTES + 1)
    finally:
        os.close(descriptor)
    if len(data) > MAX_FILE_BYTES:
        raise RelayError(f"That file is over the limit of {size(MAX_FILE_BYTES)}. Ask the agent for a part of it.")
    if (
        _is_private(PurePath(path.name))
        or _is_private(real.relative_to(directory))
        or holds_private_key(data.decode("latin-1"))
    ):
        raise RelayError(_CREDENTIALS)
    if not data:
        raise RelayError("That file is empty.")
    if _IMAGE_OR_PDF.match(data):
        return ProjectFile(path.name, data)
    masked = redact_file(data)
    return ProjectFile(path.name, masked, is_masked=masked != data, is_unchecked=bool(_NOT_IN_TEXT.search(data)))
