"""Learning the real secrets that an agent can come across: those in its environment and in its project's env files."""

import asyncio
import contextlib
import fnmatch
import itertools
import os
import re
import shutil
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path

from dotenv.parser import parse_stream

from relay.bridge import worktrees
from relay.redact import formats, hide, names, values
from relay.redact.names import Kind
from relay.redact.values import Shape

ENV_FILES = (".env", ".env.*", "*.env", ".envrc", ".dev.vars", ".flaskenv")
_IS_AN_ENV_FILE = re.compile("|".join(map(fnmatch.translate, ENV_FILES)), re.IGNORECASE).match
_IS_AN_EXAMPLE = re.compile(r"example|sample|template|\.dist$", re.IGNORECASE).search
_NOT_THE_PROJECTS = ("node_modules", "venv", "vendor", "target", "__pycache__")
_DEEPEST, _MOST_FOLDERS, _MOST_BYTES = 4, 500, 2**20
# Masking a development default everywhere would hide an ordinary word, and protect nothing.
_DEFAULTS = ("postgres", "postgresql", "mariadb", "mongodb", "rabbitmq", "minioadmin", "development", "localhost")


def _is_secret(name: str, value: str) -> bool:
    kind, shape = names.kind_of(name), values.shape_of(value)
    if not kind or ("/" in value and os.path.lexists(value)):
        return False
    if shape is Shape.GENERATED or kind is Kind.KEY:
        return shape is Shape.GENERATED
    if shape is Shape.NUMBER:
        return kind is Kind.PASSWORD
    if shape is Shape.NOTHING or value.lower() in _DEFAULTS or values.is_ordinary(value, name, is_a_setting=True):
        return False
    # An agent can write an env file, and must not be able to hide a command from its approver that way.
    is_a_command = any(map(shutil.which, re.findall(r"(?:^|[;&|`(])\s*([\w./-]+)(?=$|[\s;&|`)])", value)))
    return not is_a_command and (kind >= Kind.SECRET or len(value) >= 12 or shape is Shape.MIXED)


def learn_variables(variables: Mapping[str, str]) -> None:
    ordinary = {value for name, value in variables.items() if not names.kind_of(name)}  # such as the user's name
    for name, value in variables.items():
        in_a_url = [value[start:end] for start, end in formats.find(value)]
        for secret, its_name in ((value.strip(), name), *((each, "PASSWORD") for each in in_a_url)):
            is_public = secret in ordinary and not values.looks_generated(secret)
            if secret and not is_public and _is_secret(its_name, secret):
                hide(secret)


def _folders(directory: Path) -> Iterator[tuple[Path, list[str]]]:
    """The shallowest first, each with the names in it."""
    waiting = deque([(directory, 0)])
    while waiting:
        folder, depth = waiting.popleft()
        with contextlib.suppress(OSError), os.scandir(folder) as listed:
            entries = list(itertools.islice(listed, 5_000))
            yield folder, [entry.name for entry in entries]
            for entry in entries if depth < _DEEPEST else ():
                is_skipped = entry.name in _NOT_THE_PROJECTS or (entry.name[0] == "." and entry.name != ".devcontainer")
                if not is_skipped and entry.is_dir(follow_symlinks=False):
                    waiting.append((Path(entry.path), depth + 1))


def _env_files(directory: Path) -> Iterator[Path]:
    for folder, listed in itertools.islice(_folders(directory), _MOST_FOLDERS):
        yield from (folder / name for name in listed if _IS_AN_ENV_FILE(name) and not _IS_AN_EXAMPLE(name))
    for parent in directory.parents:  # programs look there too, and a session may work in a part of a repository
        yield from (parent / name for name in (".env", ".env.local", ".envrc"))


def learn(directory: str | Path) -> None:
    """Reads files, so call it in a thread. A secret stays known after its file has changed."""
    real = Path(directory).resolve()
    for project in {real, worktrees.source_of(real)}:
        for file in _env_files(project):
            with contextlib.suppress(OSError):
                if file.is_file() and file.stat().st_size <= _MOST_BYTES:
                    with file.open(encoding="utf-8-sig", errors="replace") as stream:
                        learn_variables(
                            {each.key: each.value for each in parse_stream(stream) if each.key and each.value}
                        )


class Learner:
    """Keeps up with one turn, whose tools may write a new secret and then print it."""

    def __init__(self) -> None:
        self.is_behind = False
        self._directory = ""
        self._reading: asyncio.Future[None] | None = None

    def begin(self, directory: str) -> None:
        """The directory must have been checked. The reading goes on beside the turn."""
        self._directory, self.is_behind = directory, False
        self._reading = asyncio.get_running_loop().run_in_executor(None, learn, directory)

    async def catch_up(self) -> None:
        if self.is_behind:
            self.begin(self._directory)
        if self._reading:
            await asyncio.shield(self._reading)
