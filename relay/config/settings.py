"""Defines the config file's keys and defaults, loads the file, and explains what is wrong with a bad one."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import platformdirs
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError, create_model
from pydantic_core import ErrorDetails

from relay.common.urls import hub_address
from relay.config import adapters, addresses
from relay.config.checkpoint_limits import CheckpointLimits
from relay.config.room_notation import ROOM
from relay.config.table import Duration, Table
from relay.errors import RelayError, SetUpError
from runtimes.base import RuntimeAdapter

APP = "agent-relay"


def _full_path(value: object) -> Path:
    path = Path(os.path.expanduser(str(value).strip()))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if not path.is_absolute():
        raise ValueError("write a full path, beginning with / or ~/")
    return path


def _checked_channel(value: str) -> str:
    try:
        addresses.parse_channel(value)
    except RelayError as error:
        raise ValueError(str(error).rstrip(".")) from None
    return value


def _checked_person(value: str) -> str:
    try:
        return addresses.parse_person(value)
    except RelayError as error:
        raise ValueError(str(error).rstrip(".")) from None


def _checked_recipient(value: str) -> str:
    """Accept a room, or a person on a chat service."""
    if addresses.platform_of(value) != ROOM:
        return _checked_person(value)
    platform, name, _ = addresses.parse_channel(_checked_channel(value))
    return addresses.prefix_of(platform) + name


def _checked_origin(value: str) -> str:
    if not (origin := re.fullmatch(r"(https?://[\w.:\[\]-]+)/?", value.lower())):
        raise ValueError('write the address that the browser shows, with no path, such as "https://relay.example.org"')
    return origin[1]


def _checked_push_service(value: str) -> str:
    if not (origin := re.fullmatch(r"(https://[a-z0-9.-]+|http://127\.0\.0\.1:[0-9]+)/?", value.lower())):
        raise ValueError(
            'write an address with no port or path, such as "https://push.example.org". '
            'Plain HTTP goes only to this machine, as in "http://127.0.0.1:8080"'
        )
    return origin[1]


def _checked_service(value: str) -> str:
    try:
        address = urlsplit(value)
        is_local = address.scheme == "http" and address.hostname in ("127.0.0.1", "localhost", "::1")
        is_valid = (address.scheme == "https" or is_local) and address.hostname and not address.username
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ValueError('write an address such as "https://api.openai.com/v1". Plain HTTP goes only to this machine')
    return value


def _checked_language(value: str) -> str:
    if not (code := re.fullmatch(r"([a-z]{2,3})?(?:[-_][a-z]{2,4})?", value.lower())):
        raise ValueError('write the code of a language, such as "en" or "de"')
    return code[1] or ""


def _checked_email(value: str) -> str:
    if not re.fullmatch(r"[\w.+-]+@[\w-]+(\.[\w-]+)+", value):
        raise ValueError('write an email address, such as "you@example.org"')
    return value


def _postgres_url(value: str) -> str:
    if not (scheme := re.match(r"(?i)postgres(?:ql)?(?:\+psycopg)?://", value)):
        raise ValueError('write it as "postgresql://user@host/database", or leave it out for SQLite')
    return f"postgresql://{value[scheme.end() :]}"


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


HubAddress = Annotated[str, AfterValidator(hub_address)]
FullPath = Annotated[Path, BeforeValidator(_full_path)]


class Web(Table):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8787, ge=0, le=65535)
    public_url: Annotated[str, AfterValidator(_checked_origin)] | None = None
    calls_a_second: float = Field(default=50, ge=0.1)


class Queue(Table):
    stale_after: Duration = Field(default=6 * 3600, gt=0)
    release_after: Duration = 10
    quiet_after: Duration = Field(default=600, gt=0)
    interrupt_grace: Duration = Field(default=10, gt=0)
    shutdown_grace: Duration = 30
    unattended_limit: Duration = 2 * 3600
    progress_after: Duration = 3
    ping_after: Duration = 60
    remind_after: Duration = 600
    decline_after: Duration = Field(default=8 * 3600, gt=0)
    offline_after: Duration = Field(default=45, ge=1)
    max_processes: int = Field(default=8, ge=1)

    @property
    def stay_open_for(self) -> float:
        """The idle time of a session that keeps no terminal out. A `release_after` that is set applies to it too."""
        return 0 if "release_after" in self.model_fields_set else 15 * 60


class BridgeSettings(Table):
    hub: Annotated[list[HubAddress], BeforeValidator(_as_list)] = []
    ca_file: FullPath | None = None
    starts_sessions: bool = False
    widens_sessions: bool = False


class Brakes(Table):
    agent_turns: int = Field(default=24, ge=1)
    checkpoint: int = Field(default=12, ge=1)
    without_progress: int = Field(default=3, ge=1)
    agent_turns_an_hour: int = Field(default=12, ge=1)
    # By default a person's turns are limited only where there are hand-offs.
    person_turns_an_hour: int | None = Field(default=None, ge=1)


class ModelChoice(Table):
    model: str = Field(default="", pattern=r"^[ -~]{0,200}$")
    effort: str = Field(default="", pattern=r"^[ -~]{0,200}$")


class Profile(ModelChoice):
    runtimes: dict[str, ModelChoice] = {}  # Each runtime has its own names for models.

    def for_runtime(self, runtime: str) -> ModelChoice:
        own = self.runtimes.get(runtime, ModelChoice())
        return ModelChoice(model=own.model or self.model, effort=own.effort or self.effort)


def _checked_profiles(profiles: dict[str, Profile]) -> dict[str, Profile]:
    for name, profile in profiles.items():
        if not re.fullmatch(r"[a-z][a-z0-9-]{0,31}", name) or name == "default":
            raise ValueError("name each profile with up to 32 small letters, digits and dashes, but not `default`")
        if profile == Profile():
            raise ValueError(f"give the profile {name} a `model` or an `effort`")
    return profiles


class Notify(Table):
    to: Annotated[str, AfterValidator(_checked_recipient)] | None = None
    after: Duration = Field(default=60, gt=0)


class Push(Table):
    time_to_live: Duration = Field(default=4 * 3600, ge=1, le=28 * 86400)
    contact: Annotated[str, AfterValidator(_checked_email)] = "relay@example.com"
    extra_services: list[Annotated[str, AfterValidator(_checked_push_service)]] = []


class Voice(Table):
    url: Annotated[str, AfterValidator(_checked_service)] | None = None
    model: str = Field(default="", pattern=r"^[^\x00-\x1f]{0,500}$")
    language: Annotated[str, AfterValidator(_checked_language)] = ""


class Retention(Table):
    text: Duration = Field(default=30 * 86400, gt=0)
    streams: Duration = Field(default=7 * 86400, gt=0)
    records: Duration = Field(default=90 * 86400, gt=0)


class Settings(Table):
    """The keys that the relay itself reads. The adapters' tables are added when the file is loaded."""

    state_dir: FullPath = Field(default_factory=lambda: platformdirs.user_state_path(APP))
    database_url: Annotated[str, AfterValidator(_postgres_url)] | None = None
    allowed_roots: list[FullPath] = []
    admins: list[Annotated[str, AfterValidator(_checked_person)]] = []
    default_channel: Annotated[str, AfterValidator(_checked_channel)] | None = None
    web: Web = Web()
    queue: Queue = Queue()
    bridge: BridgeSettings = Field(default_factory=BridgeSettings)
    notify: Notify = Notify()
    push: Push = Push()
    brakes: Brakes = Brakes()
    profiles: Annotated[dict[str, Profile], AfterValidator(_checked_profiles)] = {}
    checkpoints: CheckpointLimits = CheckpointLimits()
    voice: Voice = Voice()
    retention: Retention = Retention()


@dataclass(frozen=True)
class Config:
    """A loaded config file."""

    path: Path  # The secrets are beside this path, even when the config itself came as a systemd credential.
    settings: Settings
    platforms: dict[str, BaseModel]  # Each adapter's own table, by the adapter's name.
    runtimes: dict[str, BaseModel]
    runtime_adapters: dict[str, RuntimeAdapter]
    as_written: dict[str, Any]  # The file's keys and values, without defaults.
    is_a_credential: bool


def usual_path() -> Path:
    return platformdirs.user_config_path(APP) / "config.toml"


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SetUpError(f"Cannot read the config {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SetUpError(f"The config {path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SetUpError(f"The config {path} is not valid TOML: {error}.") from None


def state_dir_alone(named: Path | None) -> Path | None:
    """Return the state folder of a config that has mistakes elsewhere. Return None if even that cannot be told."""
    path = named.expanduser().absolute() if named else usual_path()
    try:
        lines = [line for line in path.read_text(encoding="utf-8-sig").splitlines() if "state_dir" in line]
        return Settings.model_validate(tomllib.loads("\n".join(lines))).state_dir
    except (OSError, ValueError):
        return None


def load(named: Path | None) -> Config:
    """Load and validate the named config file.

    With none named, use the one that systemd passes as a credential, or else the usual one, which may be missing.
    """
    config_path = named.expanduser().absolute() if named else usual_path()
    credential = Path(os.environ.get("CREDENTIALS_DIRECTORY", "/nonexistent"), "config.toml")
    path = credential if credential.exists() and not named else config_path
    keys = _read_toml(path) if named or path.exists() else {}
    platforms = {name: adapters.load(adapters.PLATFORMS, name) for name in adapters.installed(adapters.PLATFORMS)}
    runtimes = _runtime_adapters(path, keys.get("runtimes"))
    runtimes_table = create_model("Runtimes", __base__=Table, **_table_fields(runtimes))
    runtimes_field = (runtimes_table, Field(default={}, validate_default=True))
    model = create_model("File", __base__=Settings, runtimes=runtimes_field, **_table_fields(platforms))
    try:
        settings = model.model_validate(keys)
    except ValidationError as error:
        raise SetUpError(f"In {path}: {_explain(error.errors()[0], model)}") from None
    return Config(
        path=config_path,
        settings=settings,
        platforms=_table_values(settings, platforms),
        runtimes=_table_values(dict(settings)["runtimes"], runtimes),
        runtime_adapters=runtimes,
        as_written=keys,
        is_a_credential=path != config_path,
    )


def _runtime_adapters(path: Path, tables: object) -> dict[str, RuntimeAdapter]:
    """Return the installed runtimes' adapters, and one for each table under [runtimes] that names a protocol."""
    runtimes = {name: adapters.load(adapters.RUNTIMES, name) for name in adapters.installed(adapters.RUNTIMES)}
    if not isinstance(tables, dict):  # If it is present, the validation will say what is wrong with it.
        return runtimes
    protocols = list(adapters.installed(adapters.PROTOCOLS))
    for name, table in tables.items():
        if name in runtimes or not isinstance(table, dict):
            continue
        protocol = table.get("protocol")
        if protocol not in protocols:
            choices = " or ".join(f'`protocol = "{each}"`' for each in protocols)
            raise SetUpError(
                f"In {path}: there is no runtime `{name}`. "
                f"The nearest real key is `runtimes.{_nearest(name, runtimes)}`. "
                f"For an agent of your own, add {choices} to its table."
            )
        if not re.fullmatch(r"\w[\w-]{0,31}", name) or name == "external":
            raise SetUpError(
                f"In {path}: `{name}` cannot name a runtime. Use up to 32 letters and digits, but not `external`."
            )
        runtimes[name] = adapters.load(adapters.PROTOCOLS, protocol)(name)
    return runtimes


def _nearest(word: str, candidates: Iterable[str]) -> str:
    return difflib.get_close_matches(word, candidates, n=1, cutoff=0)[0]


def _table_fields(by_name: Mapping[str, Any]) -> dict[str, Any]:
    """Return a pydantic field for each adapter's table.

    The table's name is only the field's alias, since a user may choose a name that pydantic has a use for.
    """
    return {
        f"table_{name}": (adapter.settings, Field(default={}, validate_default=True, alias=name))
        for name, adapter in by_name.items()
    }


def _table_values(model: BaseModel, names: Iterable[str]) -> dict[str, BaseModel]:
    return {name: getattr(model, f"table_{name}") for name in names}


def _real_keys(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    """Yield every valid key as a dotted path."""
    for name, field in model.model_fields.items():
        key = prefix + (field.alias or name)
        yield key
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from _real_keys(field.annotation, f"{key}.")


def _explain(error: ErrorDetails, model: type[BaseModel]) -> str:
    """Say what is wrong with a key. Never repeat its value, which may be a token pasted in the wrong place."""
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] != "extra_forbidden":
        fixes = {
            "list_type": 'write a list, such as ["one"]',
            "model_type": f"write it as a table, [{key}]",
            "missing": "it is missing, and has no default",
        }
        fix = fixes.get(error["type"], error["msg"].removeprefix("Value error, "))
        return f"`{key}` is wrong: {fix}."
    if "token" in key.lower():
        return f"unknown key `{key}`. Tokens go in the environment, or in secrets.env beside the config."
    if error["loc"][0] == "profiles":
        return f"unknown key `{key}`. A profile has `model`, `effort`, and the same two under `runtimes.NAME`."
    real = list(_real_keys(model))
    misplaced = [each for each in real if each.rpartition(".")[2] == error["loc"][-1]]
    nearest = _nearest(key, misplaced or real)
    where = " It belongs above the first [table]." if misplaced and "." not in nearest else ""
    return f"unknown key `{key}`. The nearest real key is `{nearest}`.{where}"
