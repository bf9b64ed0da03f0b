"""Handing a command's files to the agent: by path, and images also as images."""

import asyncio
import contextlib
import mimetypes
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from relay.bridge.execution.attempt import Attempt
from relay.bridge.execution.images import for_a_model
from relay.common.text import file_name
from runtimes.base import Image, mark

# Inside the project, since several agents must ask before they read anywhere else.
FOLDER = ".agent-relay"
_KEEP_SECONDS = 7 * 86400


@dataclass
class SavedAttachments:
    lines: list[str] = field(default_factory=list)  # for the prompt
    images: list[Image] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # for the thread


@contextlib.contextmanager
def _folder(path: str, parent: int | None = None) -> Iterator[int]:
    """The relay writes outside the agent's sandbox, so it follows no link that the agent may have put here."""
    with contextlib.suppress(FileExistsError):
        os.mkdir(path, 0o700, dir_fd=parent)
    descriptor = os.open(path, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _write(folder: int, name: str, data: bytes) -> None:
    with os.fdopen(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
        file.write(data)


def _save(directory: str, name: str, data: bytes) -> str:
    own = secrets.token_hex(4)
    with _folder(f"{directory}/{FOLDER}") as folder:
        with contextlib.suppress(FileExistsError):
            _write(folder, ".gitignore", b"*\n")
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False) and entry.stat().st_mtime < time.time() - _KEEP_SECONDS:
                shutil.rmtree(entry.name, ignore_errors=True, dir_fd=folder)
        with _folder(own, folder) as place:
            _write(place, name, data)
    return f"{directory}/{FOLDER}/{own}/{name}"


def save_into(real: Path, name: str, data: bytes) -> str:
    """Under a new name, and only if the agent has put no link on the way there since it was checked."""
    with contextlib.ExitStack() as opened:
        folder = opened.enter_context(_folder(real.root))
        for part in real.parts[1:]:
            folder = opened.enter_context(_folder(part, folder))
        _write(folder, name := f"{secrets.token_hex(4)}-{name}", data)
    return str(real / name)


async def hand_over(attempt: Attempt, directory: str, *, sees_images: bool) -> SavedAttachments:
    saved, own_mark = SavedAttachments(), mark(attempt.assignment.tag)
    for file in attempt.assignment.order.files:
        data, name = await attempt.hub_client.get_file(file), file_name(file.name)
        try:
            saved.lines.append(f"{own_mark} Attached: {await asyncio.to_thread(_save, directory, name, data)}")
        except OSError as error:
            saved.lines.append(f"{own_mark} Attached, but not available to you as a file: {name}")
            saved.remarks.append(f"`{name}` could not be saved under `{FOLDER}` in the project: {error.strerror}.")
        image = await asyncio.to_thread(for_a_model, data)
        if image and sees_images:
            saved.images.append(image)
        elif image or (mimetypes.guess_type(name)[0] or "").startswith("image/"):
            why = "this agent takes no images" if image else "it is no whole PNG, JPEG, GIF, WebP or BMP of up to 60 MP"
            saved.remarks.append(f"`{name}` goes to the agent as a file, not as an image: {why}.")
    return saved
