"""What a real agent did through its shell is undone: alone, through a bridge, in a shared terminal, after a crash."""

import contextlib
import json
import stat

import pytest

from runtimes.testing.steps import Gate, say, shell
from tests.support.git import commit_in, git
from tests.support.loopback import until

exhaustive = pytest.mark.exhaustive

WORK = (
    "echo agent >> committed.txt; echo agent > draft.txt; rm run.sh picture.bin link;"
    " mkdir -p new/deep; echo made > new/deep/made.txt"
)


def fill(project):
    """Make a repository in which the user has work that is not committed."""
    commit_in(project)
    (project / "draft.txt").write_bytes(b"the user's own\r\n")
    (project / "picture.bin").write_bytes(bytes(range(256)))
    (project / "run.sh").write_text("#!/bin/sh\n")
    (project / "run.sh").chmod(0o750)
    (project / "link").symlink_to("draft.txt")
    git(project, "add", "run.sh")


def state_of(project):
    """Return the mode and the content of everything in the directory, and what git makes of it."""

    def content(path):
        return str(path.readlink()) if path.is_symlink() else path.is_file() and path.read_bytes()

    paths = [path for path in project.rglob("*") if ".git" not in path.parts]
    files = {str(path.relative_to(project)): (stat.filemode(path.lstat().st_mode), content(path)) for path in paths}
    return files, git(project, "status", "--short")


async def confirm(rig, control, label):
    """Write a control, click the button on its card, and return the card's text."""
    asked = await rig.slack.mention(control)
    card = await asked.post_with(f"Choose {label} or Cancel")
    text = rig.slack.text_of(card)
    await rig.slack.click(card, label)
    await asked.reply("again, choose Undo" if label == "Redo" else "To reverse this")
    return text


async def attach_a_writer(rig, runtime):
    desk = rig.install(runtime)
    fill(rig.project)
    await rig.start(reference=await desk.exec(*desk.UNASKED, "hello"))
    return desk


async def work(rig):
    rig.model.on("do the work", shell(WORK), say("All done."))
    await (await rig.slack.mention("do the work")).reply("All done.")
    assert (rig.project / "new/deep/made.txt").exists()


@pytest.mark.both_ways
@pytest.mark.parametrize("runtime", ["codex", "claude"])
async def test_a_turn_that_edits_deletes_and_creates_files_through_the_shell_is_undone_and_redone(rig, runtime):
    await attach_a_writer(rig, runtime)
    before = state_of(rig.project)
    await work(rig)
    after = state_of(rig.project)

    await confirm(rig, "/undo", "Undo")
    assert state_of(rig.project) == before
    await (await rig.slack.mention("go on")).reply("echo: ")
    assert '"new/deep/made.txt": deleted' in rig.prompts()[-1]
    await confirm(rig, "/redo", "Redo")
    assert state_of(rig.project) == after


@contextlib.asynccontextmanager
async def shared_terminal(rig, desk):
    if desk.name == "codex":
        await desk.start_daemon()
        async with desk.terminal(rig.reference) as terminal:
            yield terminal
        return
    rig.env.pop("OPENCODE_PURE", None)  # It switches every plugin off.
    await rig.relay("plugin", "install", desk.name)
    async with desk.in_terminal(rig.reference) as terminal:
        known = rig.state / "terminals" / f"{desk.name}.known"
        await until(lambda: known.exists() and json.loads(known.read_text()))
        yield terminal


@pytest.mark.parametrize(
    "runtime", ["codex", *(pytest.param(each, marks=exhaustive) for each in ("claude", "pi", "opencode"))]
)
async def test_a_chat_turn_in_a_shared_terminal_is_undone(rig, runtime):
    desk = await attach_a_writer(rig, runtime)
    async with shared_terminal(rig, desk) as terminal:
        before = state_of(rig.project)
        await work(rig)
        await terminal.shows("All done.")

        await confirm(rig, "/undo", "Undo")
        assert state_of(rig.project) == before


@exhaustive
@pytest.mark.parametrize("runtime", ["codex", "claude"])
async def test_a_turn_during_which_the_relay_was_killed_is_undone(rig, runtime):
    await attach_a_writer(rig, runtime)
    before = state_of(rig.project)
    gate = Gate(say("All done."))
    rig.model.on("do the work", shell(WORK), gate)
    asked = await rig.slack.mention("do the work")
    await gate.reached.wait()
    await rig.service.kill()
    await rig.serve()
    gate.open()
    await asked.reply("All done.")

    await confirm(rig, "/undo", "Undo")
    assert state_of(rig.project) == before


@exhaustive
@pytest.mark.both_ways
@pytest.mark.parametrize("runtime", ["codex", "claude"])
async def test_after_a_rewind_the_files_are_back_and_the_model_is_not_sent_the_turn(rig, runtime):
    await attach_a_writer(rig, runtime)
    before = state_of(rig.project)
    await (await rig.slack.mention("remember the pelican")).reply("echo: ")
    await work(rig)

    await confirm(rig, "/rewind 2", "Rewind")
    await (await rig.slack.mention("go on")).reply("echo: go on")
    assert state_of(rig.project) == before
    sent = json.dumps(rig.model.turns("go on")[-1].body)
    assert ("remember the pelican" in sent, "do the work" in sent) == (True, False)
