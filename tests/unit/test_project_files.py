import asyncio
import contextlib
import os
import subprocess
import sys

import pytest

from relay.bridge.undo.disk import Disk
from relay.bridge.workspace import project_files, project_secrets
from relay.bridge.workspace.private_places import PrivatePlaces
from relay.errors import RelayError
from relay.hub.bindings import bindings
from relay.store.database import Store
from runtimes.codex.runtime import CodexRuntime
from tests.support.diffs import diff_of
from tests.support.git import commit_in, git


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path_factory.mktemp("home")))
    for name in [name for name in os.environ if name.startswith("XDG_")]:
        monkeypatch.delenv(name)
    return home


def read(directory, path, *of_the_relay):
    private = PrivatePlaces(of_the_relay, {"codex": CodexRuntime(["codex"])})
    return asyncio.run(project_files.read(directory, path, private))


@pytest.fixture
def project(tmp_path):
    (project := tmp_path / "project" / "src").mkdir(parents=True)
    project = project.parent
    files = {"src/a.py": "a = 1\n", ".env.local": "A=1", "server.PEM": "x", "empty": ""}
    files["notes.txt"] = "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQ\n"
    for name, text in (files | {"../outside": "private"}).items():
        (project / name).write_text(text)
    for name, target in {"out": "../outside", "up": "..", "harmless": ".env.local", "in": "src/a.py"}.items():
        (project / name).symlink_to(target)
    os.mkfifo(project / "pipe")
    return project


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (["../outside", "src/../src/a.py", "out", "up/outside", "/etc/hostname", "a\0b"], "inside the session's"),
        ([".env.local", "harmless", "server.PEM", "notes.txt"], "keys or credentials"),
        (["src", "pipe"], "not a file"),
        (["missing", "x" * 5000], "cannot be read"),
        (["empty"], "is empty"),
    ],
)
def test_get_refuses_with_the_cause(project, paths, cause):
    for path in paths:
        with pytest.raises(RelayError, match=cause):
            read(project, path)


def test_get_takes_a_relative_path_a_full_one_or_a_link_inside(project):
    for path in ("src/a.py", "./src/a.py", f"{project}/src/a.py", "in"):
        assert read(project, path).data == b"a = 1\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_a_text_file_comes_back_as_it_was_but_for_its_secrets(project, encoding):
    (project / "log").write_text(f"café\r\nghp_{'a1B2' * 9}\r\n", encoding, newline="")
    file = read(project, "log")
    assert (file.data, file.is_masked, file.is_unchecked) == ("café\r\n[secret]\r\n".encode(encoding), True, False)


async def test_a_patch_leaves_out_a_file_that_holds_a_key(project):
    subprocess.run(["git", "init", "--quiet"], cwd=project, env={"PATH": os.environ["PATH"]}, check=True)
    found = await diff_of(project)
    assert "notes.txt  (left out of the patch)" in found.summary
    assert (b"notes.txt" in found.patch, b"+a = 1" in found.patch) == (False, True)


async def test_diff_runs_nothing_that_the_repository_names(tmp_path):
    def run(*arguments):
        subprocess.run(["git", *arguments], cwd=tmp_path, env={"PATH": os.environ["PATH"]}, check=True)

    run("init", "--quiet")
    (tmp_path / ".gitattributes").write_text("* filter=own diff=own\n")
    for key in ("filter.own.clean", "diff.own.textconv", "diff.external", "core.fsmonitor"):
        run("config", key, f"touch {tmp_path}/ran; cat")

    assert b"+* filter=own" in (await diff_of(tmp_path)).patch
    assert not (tmp_path / "ran").exists()


def write(path, data="kind: Config\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


@pytest.mark.parametrize(
    "path",
    [
        *(".kube/config", ".docker/config.json", ".vault-token", ".bash_history", ".config/gh/hosts.yml"),
        *(".local/state/agent-relay/relay.db", "my-state/serve.pid", "my-codex/history.jsonl"),
        *("notes/link", "dotfiles/gcloud/adc.json"),
    ],
)
def test_get_never_serves_the_relays_or_an_agents_folders_or_what_is_hidden_at_home(home, monkeypatch, path):
    monkeypatch.setenv("CODEX_HOME", str(home / "my-codex"))
    write(home / "notes" / ".hidden-elsewhere")
    (home / "notes" / "link").symlink_to(write(home / ".bash_history"))
    (home / ".gcloud").symlink_to(home / "dotfiles" / "gcloud")
    write(home / path)
    with pytest.raises(RelayError, match="posts nothing from its own folders"):
        read(home, path, home / "my-state")
    assert read(home, "notes/.hidden-elsewhere").data


async def test_a_patch_of_home_leaves_out_what_is_hidden_there(home):
    commit_in(home)
    write(home / ".docker" / "config.json")
    found = await diff_of(home)
    assert (".docker/config.json  (left out of the patch)" in found.summary, found.patch) == (True, b"")


@pytest.mark.parametrize(
    ("name", "data", "is_unchecked"),
    [
        ("app.db", b"SQLite format 3\0", True),
        ("notes.txt", "password=hunter22".encode("utf-16"), True),
        ("in-disguise.png", b"PK\x03\x04\x14\0", True),
        ("shot", b"\x89PNG\r\n\x1a\n\0\0", False),
        ("report.pdf", b"%PDF-1.7\n\0", False),
        ("build.log", b"\x1b[31mred\x1b[0m\r\n\x0c", False),
    ],
)
def test_only_text_an_image_or_a_pdf_counts_as_checked(project, name, data, is_unchecked):
    write(project / name, data)
    assert read(project, name).is_unchecked is is_unchecked


@pytest.fixture
def with_a_submodule(tmp_path):
    for name in ("library", "app"):
        (tmp_path / name).mkdir()
        commit_in(tmp_path / name)
    git(app := tmp_path / "app", "-c", "protocol.file.allow=always", "submodule", "add", "../library", "lib")
    git(app, "commit", "--message", "Add the library")
    return app


@pytest.mark.parametrize("is_committed", [False, True])
async def test_diff_shows_an_edit_or_a_commit_in_a_submodule(with_a_submodule, is_committed):
    app = with_a_submodule
    assert (await diff_of(app)).summary == ""
    write(app / "lib" / "committed.txt", "edited\n")
    write(app / "lib" / ".env", "A=1\n")
    if is_committed:
        git(app / "lib", "commit", "--all", "--message", "Edit")
    found = await diff_of(app)
    assert "lib/committed.txt  +1 -1" in found.summary and "lib/.env  (left out of the patch)" in found.summary
    assert b"+++ b/lib/committed.txt" in found.patch and b"A=1" not in found.patch


async def test_diff_shows_an_edit_in_a_submodule_that_has_only_been_added(with_a_submodule):
    git(app := with_a_submodule, "-c", "protocol.file.allow=always", "submodule", "add", "../library", "second")
    write(app / "second" / "committed.txt", "edited\n")
    assert "second/committed.txt  +1 -1" in (await diff_of(app)).summary


async def test_a_submodules_own_config_runs_nothing(with_a_submodule):
    write((library := with_a_submodule / "lib") / ".gitattributes", "* filter=own\n")
    write(library / "committed.txt", "same length!\n")
    for key in ("filter.own.clean", "core.fsmonitor"):
        git(library, "config", key, f"touch {library}/ran; cat")
    assert "lib/committed.txt" in (await diff_of(with_a_submodule)).summary
    assert not (library / "ran").exists()


async def test_diff_names_a_repository_that_is_not_tracked(tmp_path):
    commit_in(tmp_path)
    (tmp_path / "cloned").mkdir()
    commit_in(tmp_path / "cloned")
    assert "cloned/  (a repository of its own" in (await diff_of(tmp_path)).summary


@pytest.mark.parametrize("link", [os.symlink, os.link])
async def test_reading_the_project_never_drops_the_lock_on_the_relays_database(tmp_path, link):
    def is_locked():
        attempt = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).execute('PRAGMA journal_mode=DELETE')"
        return subprocess.run([sys.executable, "-c", attempt, database], capture_output=True).returncode != 0

    (project := tmp_path / "project").mkdir()
    commit_in(project)
    with contextlib.closing(Store(database := tmp_path / "relay.db")) as store:
        store.run_now(bindings.latest, "")
        link(database, project / "linked.env")
        with pytest.raises(RelayError):
            await project_files.read(project, "linked.env", PrivatePlaces((), {}))
        await diff_of(project)
        Disk(project, 2**20).read("linked.env")
        project_secrets.learn(project)
        assert is_locked()
    assert not is_locked()


def test_an_example_env_file_and_a_path_from_home_can_be_had(home):
    write(home / "shop" / ".env.example", "PORT=1\n")
    assert read(home / "shop", "~/shop/.env.example").data == b"PORT=1\n"
