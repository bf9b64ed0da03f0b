import os
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

from relay.common.text import duration
from relay.config import adapters, secrets, settings
from relay.errors import RelayError, SetUpError


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    return tmp_path / "config.toml"


def test_a_file_saved_on_windows_reads_like_a_clean_one(file):
    lines = ['state_dir = "~/state/"', 'admins = [" slack:U1 "]', "[queue]", 'stale_after = "1h 30M"', "[slack]"]
    file.write_bytes("\r\n".join([*lines, 'command = "bot"']).encode("utf-8-sig"))

    loaded = settings.load(file)

    assert (loaded.settings.state_dir, loaded.settings.admins) == (file.parent / "state", ["slack:U1"])
    assert (loaded.settings.queue.stale_after, loaded.platforms["slack"].command) == (5400, "/bot")


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("admin = []", "unknown key `admin`. The nearest real key is `admins`."),
        ("[slak]", "unknown key `slak`. The nearest real key is `slack`."),
        ("[web]\nadmins = []", "`admins`. It belongs above the first [table]."),
        ("port = 1", "The nearest real key is `web.port`."),
        ("[runtimes.codex]\ncomand = []", "The nearest real key is `runtimes.codex.command`."),
        ('[runtimes.codex]\ncommand = "codex"', "`runtimes.codex.command` is wrong: write a list"),
        ("[runtimes.claud]", "The nearest real key is `runtimes.claude`."),
        ('[runtimes.mine]\ncommand = ["mine"]', 'add `protocol = "acp"` to its table'),
        ('[runtimes.mine]\nprotocol = "acp"', "`runtimes.mine.command` is wrong: it is missing"),
        ('[runtimes."my agent"]\nprotocol = "acp"', "cannot name a runtime"),
        ('[runtimes.opencode]\nprotocol = "rpc"', "`runtimes.opencode.protocol` is wrong"),
        ("[queue]\nmax_processes = 0", "`queue.max_processes` is wrong"),
        ('[slack]\nbot_token = "xoxb-pasted"', "Tokens go in the environment"),
        ('[slack]\napi_url = "http://slack.example/xoxb-pasted"', "plain HTTP goes only to loopback"),
        ("[queue]\nrelease_after = 10", "`queue.release_after` is wrong: write a duration with its unit"),
        ('admins = ["U0123"]', "Write it with its platform"),
        ('state_dir = "state"', "`state_dir` is wrong: write a full path"),
        ("[web]\nport = 70000", "`web.port` is wrong"),
        ("\n[web\n", "not valid TOML: Expected ']' at the end of a table declaration (at line 2"),
    ],
)
def test_a_wrong_config_names_the_cause_and_the_fix(file, written, message):
    file.write_text(written)
    with pytest.raises(RelayError) as error:
        settings.load(file)
    assert message in str(error.value)
    assert "xoxb-pasted" not in str(error.value)


def test_an_acp_agent_is_one_table_and_a_preset_needs_none(file):
    file.write_text('[runtimes.json]\nprotocol = "acp"\ncommand = ["mine"]\n[runtimes.opencode]\nprotocol = "acp"')
    commands = {name: " ".join(table.command) for name, table in settings.load(file).runtimes.items()}
    assert commands == {
        **{name: name for name in ("codex", "claude", "pi")},
        "opencode": "opencode acp",
        "gemini": "gemini --acp",
        "grok": "grok agent stdio",
        "codebuddy": "codebuddy --acp",
        "json": "mine",
    }


def test_a_named_config_must_exist_but_the_default_need_not(file):
    assert settings.load(None).settings.state_dir == file.parent / ".local/state/agent-relay"
    with pytest.raises(RelayError, match="No such file"):
        settings.load(file)


def write_secrets(file, text, mode=0o600):
    path = file.with_name("secrets.env")
    path.write_bytes(text.encode("utf-8-sig"))
    path.chmod(mode)


def test_secrets_come_from_three_places_and_leave_the_environment(file):
    write_secrets(file, '# mine\r\nexport SLACK_BOT_TOKEN = "file" \r\n\r\nSLACK_APP_TOKEN=file\r\nRELAY_TOKEN=file')
    for name in ("SLACK_APP_TOKEN", "RELAY_TOKEN"):
        Path(file.parent, name).write_text("systemd\n")
    os.environ |= {"CREDENTIALS_DIRECTORY": str(file.parent), "RELAY_TOKEN": " shell ", "SLACK_BOT_TOKEN": ""}

    assert secrets.take(file) == {"SLACK_BOT_TOKEN": "file", "SLACK_APP_TOKEN": "systemd", "RELAY_TOKEN": "shell"}
    assert [name for name in os.environ if not name.startswith("PYTEST")] == ["HOME"]


@pytest.mark.parametrize(
    ("text", "mode", "message"),
    [
        ("SLACK_BOT_TOKEN=xoxb-pasted", 0o640, "Run: chmod 600"),
        ("RELAY_TOKEN=a\n\nxoxb-pasted\n", 0o600, "line 3: write NAME=value"),
        ("SLACK_TOKEN=xoxb-pasted", 0o600, "line 1: write NAME=value"),
    ],
)
def test_a_wrong_secrets_file_is_refused_without_showing_it(file, text, mode, message):
    write_secrets(file, text, mode)
    with pytest.raises(RelayError, match=message) as error:
        secrets.take(file)
    assert "xoxb-pasted" not in str(error.value)


def test_durations_show_their_two_largest_units():
    assert [duration(seconds) for seconds in (-1, 59.9, 200, 3601, 90061)] == ["0s", "59s", "3m 20s", "1h", "1d 1h"]


def test_an_adapter_that_cannot_be_imported_is_named_with_its_package(monkeypatch):
    broken = EntryPoint("pigeon", "relay_pigeon:adapter", adapters.PLATFORMS)
    monkeypatch.setitem(adapters.installed(adapters.PLATFORMS), "pigeon", broken)

    with pytest.raises(SetUpError, match=r"pigeon cannot be loaded: ModuleNotFoundError.* the package relay_pigeon"):
        adapters.load(adapters.PLATFORMS, "pigeon")
