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
from urllib.parse import unquote

from dotenv.parser import parse_stream

from relay.bridge.workspace import worktrees
from relay.common import open_databases
from relay.common.redact import formats, hide, names, values
from relay.common.redact.names import Kind
from relay.common.redact.values import Shape

ENV_FILES = (".env", ".env.*", ".env-*", ".env_*", ".envs", "*.env", ".envrc", ".dev.vars", ".flaskenv")
_IS_AN_ENV_FILE = re.compile("|".join(map(fnmatch.translate, ENV_FILES)), re.IGNORECASE).match
_IS_AN_EXAMPLE = re.compile(r"example|sample|template|\.dist$", re.IGNORECASE).search
_NOT_THE_PROJECTS = ("node_modules", "venv", "vendor", "target", "__pycache__")
_HIDDEN_BUT_SEARCHED = (".devcontainer", ".envs")
_DEEPEST, _MOST_FOLDERS, _MOST_BYTES = 8, 2_000, 2**20
# Masking a development default everywhere would hide an ordinary word, and protect nothing.
_DEFAULTS = (
    *("postgres", "postgresql", "mariadb", "mongodb", "rabbitmq", "minioadmin"),
    *("development", "localhost", "testing"),
)
_OPTION_OR_FUNCTION = re.compile(r"--?[a-z][a-z-]*|[a-z_]+(\.[a-z_]+)+")
_POINTS_ELSEWHERE = re.compile(r"\$[{(]|\$[A-Z_\d]+$|<.*>$|\{\{|(\.{0,2}|~)/|[a-z]+://")


def _is_code(value: str) -> bool:
    """An agent can write an env file, and must not be able to hide a command from its approver that way."""
    programs = re.findall(r"(?:^|[;&|`(])\s*([\w./-]+)(?=$|[\s;&|`)])", value)
    return bool(_OPTION_OR_FUNCTION.fullmatch(value)) or any(map(shutil.which, programs))


def _is_secret(name: str, value: str) -> bool:
    kind = names.kind_of(name)
    if not kind or ("/" in value and os.path.lexists(value)) or _is_code(value):
        return False
    shape = values.shape_of(value)
    if shape is Shape.GENERATED:
        return True
    if shape is Shape.NUMBER:
        return kind is Kind.PASSWORD or len(value) >= 10
    if _POINTS_ELSEWHERE.match(value) or value.lower() in _DEFAULTS or values.is_a_placeholder(value, name):
        return False
    if kind is Kind.KEY:
        return names.words_of(name)[-1] == "key" and len(value) >= 16
    return kind >= Kind.SECRET or len(value) >= 12 or shape is Shape.MIXED


def learn_variables(variables: Mapping[str, str]) -> None:
    ordinary = {value for name, value in variables.items() if not names.kind_of(name)}  # such as the user's name
    for name, value in variables.items():
        in_a_url = [value[start:end] for start, end in formats.find(value)]
        in_a_url += [unquote(each) for each in in_a_url]
        for secret, its_name in ((value.strip(), name), *((each, "PASSWORD") for each in in_a_url)):
            is_public = secret in ordinary and not values.looks_generated(secret)
            if secret and not is_public and _is_secret(its_name, secret):
                hide(secret)


def _folders(directory: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yield the project's folders, the shallowest first, each with the names in it."""
    waiting = deque([(directory, 0)])
    while waiting:
        folder, depth = waiting.popleft()
        with contextlib.suppress(OSError), os.scandir(folder) as listed:
            entries = list(itertools.islice(listed, 5_000))
            yield folder, [entry.name for entry in entries]
            for entry in entries if depth < _DEEPEST else ():
                is_hidden = entry.name[0] == "." and entry.name not in _HIDDEN_BUT_SEARCHED and folder.name != ".envs"
                is_skipped = is_hidden or entry.name in _NOT_THE_PROJECTS
                if not is_skipped and entry.is_dir(follow_symlinks=False):
                    waiting.append((Path(entry.path), depth + 1))


def _env_files(directory: Path) -> Iterator[Path]:
    for folder, listed in itertools.islice(_folders(directory), _MOST_FOLDERS):
        for name in listed:
            if (_IS_AN_ENV_FILE(name) or ".envs" in folder.parts) and not _IS_AN_EXAMPLE(name):
                yield folder / name
    for parent in directory.parents:  # programs look there too, and a session may work in a part of a repository
        yield from (parent / name for name in (".env", ".env.local", ".envrc"))


def learn(directory: str | Path) -> None:
    """Reads files, so call it in a thread. A secret stays known after its file has changed."""
    real = Path(directory).resolve()
    for project in {real, worktrees.source_of(real)}:
        for file in _env_files(project):
            with contextlib.suppress(OSError):
                if file.is_file() and file.stat().st_size <= _MOST_BYTES and not open_databases.include(file):
                    with file.open(encoding="utf-8-sig", errors="replace") as stream:
                        learn_variables(
                            {each.key: each.value for each in parse_stream(stream) if each.key and each.value}
                        )


class SecretTracker:
    """Keeps up with one turn, whose tools may write a new secret and then print it."""

    def __init__(self) -> None:
        self.is_stale = False
        self._directory = ""
        self._reading: asyncio.Future[None] | None = None

    def begin(self, directory: str) -> None:
        """The directory must have been checked. The reading goes on beside the turn."""
        self._directory, self.is_stale = directory, False
        self._reading = asyncio.get_running_loop().run_in_executor(None, learn, directory)

    async def catch_up(self) -> None:
        if self.is_stale:
            self.begin(self._directory)
        if self._reading:
            await asyncio.shield(self._reading)
