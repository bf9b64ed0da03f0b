"""The config file: its keys, their defaults, and what to say when it is wrong."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import platformdirs
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model
from pydantic_core import ErrorDetails

from relay.common.text import parse_duration
from relay.common.urls import hub_address
from relay.config import adapters, addresses
from relay.errors import RelayError, SetUpError
from runtimes.base import RuntimeAdapter

APP = "agent-relay"


def _absolute(written: object) -> Path:
    path = Path(os.path.expanduser(str(written).strip()))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if not path.is_absolute():
        raise ValueError("write a full path, beginning with / or ~/")
    return path


def _channel(written: str) -> str:
    try:
        addresses.parse_channel(written)
    except RelayError as error:
        raise ValueError(str(error).rstrip(".")) from None
    return written


def _person(written: str) -> str:
    try:
        return addresses.parse_person(written)
    except RelayError as error:
        raise ValueError(str(error).rstrip(".")) from None


def _origin(written: str) -> str:
    if not (origin := re.fullmatch(r"(https?://[\w.:\[\]-]+)/?", written.lower())):
        raise ValueError('write the address that the browser shows, with no path, such as "https://relay.example.org"')
    return origin[1]


def _postgres(written: str) -> str:
    if not (found := re.match(r"(?i)postgres(?:ql)?(?:\+psycopg)?://", written)):
        raise ValueError('write it as "postgresql://user@host/database", or leave it out for SQLite')
    return f"postgresql://{written[found.end() :]}"


Duration = Annotated[float, BeforeValidator(parse_duration)]
FullPath = Annotated[Path, BeforeValidator(_absolute)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)


class Web(_Table):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8787, ge=0, le=65535)
    public_url: Annotated[str, AfterValidator(_origin)] | None = None
    calls_a_second: float = Field(default=50, ge=0.1)


class Queue(_Table):
    stale_after: Duration = Field(default=6 * 3600, gt=0)
    release_after: Duration = 10
    quiet_after: Duration = Field(default=600, gt=0)
    interrupt_grace: Duration = Field(default=10, gt=0)
    shutdown_grace: Duration = 30
    progress_after: Duration = 3
    ping_after: Duration = 60
    decline_after: Duration = Field(default=8 * 3600, gt=0)
    offline_after: Duration = Field(default=45, ge=1)
    max_processes: int = Field(default=8, ge=1)


class Link(_Table):
    hub: Annotated[
        list[Annotated[str, AfterValidator(hub_address)]],
        BeforeValidator(lambda written: [written] if isinstance(written, str) else written),
    ] = []
    ca_file: FullPath | None = None
    starts_sessions: bool = False


class Brakes(_Table):
    agent_turns: int = Field(default=24, ge=1)
    checkpoint: int = Field(default=12, ge=1)
    without_progress: int = Field(default=3, ge=1)
    agent_turns_an_hour: int = Field(default=12, ge=1)
    person_turns_an_hour: int | None = Field(default=None, ge=1)  # by default, a limit only where there are hand-offs


class Retention(_Table):
    text: Duration = Field(default=30 * 86400, gt=0)
    streams: Duration = Field(default=7 * 86400, gt=0)
    records: Duration = Field(default=90 * 86400, gt=0)


class Settings(_Table):
    state_dir: FullPath = Field(default_factory=lambda: platformdirs.user_state_path(APP))
    database_url: Annotated[str, AfterValidator(_postgres)] | None = None
    allowed_roots: list[FullPath] = []
    admins: list[Annotated[str, AfterValidator(_person)]] = []
    default_channel: Annotated[str, AfterValidator(_channel)] | None = None
    web: Web = Web()
    queue: Queue = Queue()
    bridge: Link = Field(default_factory=Link)
    brakes: Brakes = Brakes()
    retention: Retention = Retention()


@dataclass(frozen=True)
class Config:
    path: Path
    settings: Settings
    platforms: dict[str, BaseModel]  # each adapter's own table
    runtimes: dict[str, BaseModel]
    runtime_adapters: dict[str, RuntimeAdapter]


def usual_path() -> Path:
    return platformdirs.user_config_path(APP) / "config.toml"


def load(named: Path | None) -> Config:
    credential = Path(os.environ.get("CREDENTIALS_DIRECTORY", "/nonexistent"), "config.toml")
    place = named.expanduser().absolute() if named else usual_path()  # which the secrets are beside, either way
    path = credential if credential.exists() and not named else place
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig")) if named or path.exists() else {}
    except OSError as error:
        raise SetUpError(f"Cannot read the config {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SetUpError(f"The config {path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SetUpError(f"The config {path} is not valid TOML: {error}.") from None
    platforms = {name: adapters.load(adapters.PLATFORMS, name) for name in adapters.installed(adapters.PLATFORMS)}
    runtimes = _runtime_adapters(path, keys.get("runtimes"))
    runtimes_table = create_model("Runtimes", __base__=_Table, **_tables(runtimes))
    runtimes_field = (runtimes_table, Field(default={}, validate_default=True))
    model = create_model("File", __base__=Settings, runtimes=runtimes_field, **_tables(platforms))
    try:
        settings = model.model_validate(keys)
    except ValidationError as error:
        raise SetUpError(f"In {path}: {_explain(error.errors()[0], model)}") from None
    return Config(place, settings, _read(settings, platforms), _read(dict(settings)["runtimes"], runtimes), runtimes)


def _runtime_adapters(path: Path, tables: object) -> dict[str, RuntimeAdapter]:
    found = {name: adapters.load(adapters.RUNTIMES, name) for name in adapters.installed(adapters.RUNTIMES)}
    protocols = list(adapters.installed(adapters.PROTOCOLS))
    for name, table in tables.items() if isinstance(tables, dict) else ():
        if name in found or not isinstance(table, dict):
            continue
        if (protocol := table.get("protocol")) not in protocols:
            known = " or ".join(f'`protocol = "{each}"`' for each in protocols)
            nearest = difflib.get_close_matches(name, found, 1, cutoff=0)[0]
            raise SetUpError(
                f"In {path}: there is no runtime `{name}`. The nearest real key is `runtimes.{nearest}`. "
                f"For an agent of your own, add {known} to its table."
            )
        if not re.fullmatch(r"\w[\w-]{0,31}", name) or name == "external":
            raise SetUpError(
                f"In {path}: `{name}` cannot name a runtime. Use up to 32 letters and digits, but not `external`."
            )
        found[name] = adapters.load(adapters.PROTOCOLS, protocol)(name)
    return found


def _tables(by_name: Mapping[str, Any]) -> dict[str, Any]:
    """Under aliases, since a user's name for a table may be one that pydantic has a use for."""
    return {
        f"table_{name}": (adapter.settings, Field(default={}, validate_default=True, alias=name))
        for name, adapter in by_name.items()
    }


def _read(model: BaseModel, names: Iterable[str]) -> dict[str, BaseModel]:
    return {name: getattr(model, f"table_{name}") for name in names}


def _real_keys(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield (key := prefix + (field.alias or name))
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from _real_keys(field.annotation, f"{key}.")


def _explain(error: ErrorDetails, model: type[BaseModel]) -> str:
    """Never repeats the value, which may be a token pasted in the wrong place."""
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] != "extra_forbidden":
        fixes = {"list_type": 'write a list, such as ["one"]', "model_type": f"write it as a table, [{key}]"}
        fixes["missing"] = "it is missing, and has no default"
        return f"`{key}` is wrong: {fixes.get(error['type']) or error['msg'].removeprefix('Value error, ')}."
    if "token" in key.lower():
        return f"unknown key `{key}`. Tokens go in the environment, or in secrets.env beside the config."
    real = list(_real_keys(model))
    misplaced = [each for each in real if each.rpartition(".")[2] == error["loc"][-1]]
    nearest = difflib.get_close_matches(key, misplaced or real, 1, cutoff=0)[0]
    where = " It belongs above the first [table]." if misplaced and "." not in nearest else ""
    return f"unknown key `{key}`. The nearest real key is `{nearest}`.{where}"
