import os
import subprocess

import pytest

from relay.bridge import git, project_files
from relay.errors import RelayError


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
            project_files.read(project, path)


def test_get_takes_a_relative_path_a_full_one_or_a_link_inside(project):
    for path in ("src/a.py", "./src/a.py", f"{project}/src/a.py", "in"):
        assert project_files.read(project, path)[1] == b"a = 1\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_a_text_file_comes_back_as_it_was_but_for_its_secrets(project, encoding):
    (project / "log").write_text(f"café\r\nghp_{'a1B2' * 9}\r\n", encoding, newline="")
    assert project_files.read(project, "log")[1] == "café\r\n[secret]\r\n".encode(encoding)


async def test_a_patch_leaves_out_a_file_that_holds_a_key(project):
    subprocess.run(["git", "init", "--quiet"], cwd=project, env={"PATH": os.environ["PATH"]}, check=True)
    diff = await git.diff(project)
    assert "notes.txt  (left out of the patch)" in diff.summary
    assert (b"notes.txt" in diff.patch, b"+a = 1" in diff.patch) == (False, True)


async def test_diff_runs_nothing_that_the_repository_names(tmp_path):
    def run(*arguments):
        subprocess.run(["git", *arguments], cwd=tmp_path, env={"PATH": os.environ["PATH"]}, check=True)

    run("init", "--quiet")
    (tmp_path / ".gitattributes").write_text("* filter=own diff=own\n")
    for key in ("filter.own.clean", "diff.own.textconv", "diff.external", "core.fsmonitor"):
        run("config", key, f"touch {tmp_path}/ran; cat")

    assert b"+* filter=own" in (await git.diff(tmp_path)).patch
    assert await git.changed_since(tmp_path, 0) == {str(tmp_path / ".gitattributes")}
    assert not (tmp_path / "ran").exists()
