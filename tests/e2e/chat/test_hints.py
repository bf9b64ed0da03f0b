"""Every hint that the bot can post does what it promises, when it is typed as shown.

A new hint or control needs a case here: bring about the state in which the bot shows it, follow it, and check what
changed. `Scene` has the usual states. tests/support/hints.py finds the hints, and fills in their placeholders.
"""

import re
from pathlib import Path

import pytest

from relay.hub.controls import CONTROLS
from runtimes.base import Answer, Catalogue, Image, Model, Option, Request, Step, Usage
from tests.e2e.chat.scene import Scene
from tests.support import hints
from tests.support.git import commit_in
from tests.support.in_process.agent import approval
from tests.support.loopback import until
from tests.support.shipping import Project
from tests.support.undoing import writes

CASES = {}
COLOURS = {"options": (Option("Red"), Option("Green"))}
CATALOGUE = Catalogue((Model("small", ("low", "high")), Model("large")), "small", (Option("review", "Reviews code"),))


def case(*covered):
    def register(function):
        CASES.update(dict.fromkeys(covered, function))
        return function

    return register


# Tasks


@case("/ask some words", "/ask fix the failing test")
async def ask(scene):
    await scene.slash("help")
    await scene.slash("nonsense")
    await scene.leads_to(lambda: scene.agent.prompts == [scene.args])


@case("/ask --read-only some words", "/ask --read-only why is the build slow?")
async def ask_read_only(scene):
    await (await scene.chat.mention("/ask --read-only")).reply("is empty")
    (turn,) = await scene.leads_to(lambda: scene.agent.turns)
    assert (turn.mode, turn.text.splitlines()[0]) == ("read-only", scene.args.removeprefix("--read-only "))


@case("/steer leave the tests alone", "/steer some words")
async def steer(scene):
    turn = await scene.running_task()
    await (await scene.chat.mention("steer some words", thread=scene.thread)).reply("with the slash")
    await scene.leads_to(lambda: turn.steered == [scene.args])


@case("/interrupt", "/interrupt 12")
async def interrupt(scene):
    await scene.running_task()
    await scene.slash("cancel 12")
    await scene.leads_to(lambda: scene.rig.states() == ["interrupted"])


@case("/cancel", "/cancel 12", "/cancel all")
async def cancel(scene):
    await scene.queued_task()
    await scene.slash("help held")
    await scene.leads_to(lambda: scene.rig.states() == ["cancelled"])


@case("/retry", "/retry 12")
async def retry(scene):
    await scene.failed_task()
    await scene.leads_to(lambda: scene.rig.states() == ["completed"])


@case("/pause")
async def pause(scene):
    await scene.answered("Paused by")
    await scene.chat.mention("work")
    await until(scene.rig.states)
    assert "Paused" in await scene.slash("status")
    assert (scene.rig.states(), scene.agent.turns) == (["queued"], [])


@case("/resume")
async def resume(scene):
    await scene.queued_task()
    await scene.leads_to(lambda: scene.rig.states() == ["completed"])


@case("/mute", "/mute 2h")
async def mute(scene):
    await scene.task()
    await scene.answered("muted for 2" if scene.args else "muted:")
    await scene.chat.say("between us", thread=scene.thread)
    await (await scene.chat.mention("for you", thread=scene.thread)).reply("echo: for you")
    assert len(scene.agent.turns) == 2


@case("/unmute")
async def unmute(scene):
    await scene.task()
    await (await scene.chat.say("mute", thread=scene.thread)).reply("is muted")
    await scene.answered("no longer muted")
    await (await scene.chat.say("go on", thread=scene.thread)).reply("echo: go on")


# Requests


@case("/approve")
async def approve(scene):
    turn = await scene.request(approval("make deploy"))
    await (await scene.chat.say("yes", thread=scene.thread)).reply("That does not answer")
    await scene.leads_to(lambda: turn.answers == [Answer("allow")])


@case("/decline", "/decline some words", "/decline use the staging database")
async def decline(scene):
    turn = await scene.request(approval("make deploy"))
    await (await scene.chat.say("yes", thread=scene.thread)).reply("That does not answer")
    # Only a platform without forms is shown `/decline REASON`.
    await scene.leads_to(
        lambda: turn.answers == [Answer("decline", text=scene.args)], is_posted="some" not in scene.args
    )


@case("/answer some words", "/answer keep the old name")
async def answer(scene):
    turn = await scene.request(Request("question", "a question", "Which name?"))
    await scene.leads_to(lambda: turn.answers == [Answer("allow", text=scene.args)])


@case("/choose 2")
async def choose(scene):
    turn = await scene.request(Request("question", "a question", "Which?", **COLOURS))
    await scene.leads_to(lambda: turn.answers == [Answer("allow", (1,))])


@case("/choose done")
async def choose_done(scene):
    turn = await scene.request(Request("question", "a question", "Which?", multiple=True, **COLOURS))
    await (await scene.chat.say("red", thread=scene.thread)).reply("Chosen: ")
    await scene.leads_to(lambda: turn.answers == [Answer("allow", (0,))])


@case("/allowed")
async def allowed(scene):
    await scene.request(approval("make deploy", for_session="this same command", directory=str(scene.rig.project)))
    await (await scene.chat.mention("/approve session", thread=scene.thread)).reply("Finished.")
    await scene.answered("make deploy")


# Seeing what is happening


@case("/help", "/help status", "/help start")
async def help_(scene):
    await scene.slash("help stauts" if scene.args == "status" else "help strat")
    await scene.answered(CONTROLS[scene.args].summary if scene.args else "To give the agent a task")


@case("/status", "/queue")
async def status(scene):
    await scene.running_task()
    assert "`work`" in await scene.answered("#12")


@case("/log")
async def log(scene):
    await scene.task(Step("Reading parser.py"), "Finished.")
    await scene.answered("Reading parser.py")


@case("/usage")
async def usage(scene):
    await scene.task(Usage(input_tokens=321, output_tokens=45), "Finished.")
    await scene.answered("321")


@case("/recap")
async def recap(scene):
    terminal = scene.agent.terminals.open(scene.session)
    terminal.type("what is it?")
    terminal.finish("It is a pelican.")
    await scene.answered("It is a pelican.")


def pinned(chat):
    return [post for post in chat.posts() if post.get("pinned") or post.get("pinned_to")]


@case("/pin", "/pin on")
async def pin(scene):
    await scene.slash("pin off")
    (card,) = await scene.leads_to(lambda: pinned(scene.chat))
    assert "coder" in scene.chat.text_of(card)


@case("/pin off")
async def pin_off(scene):
    await scene.slash("pin")
    await until(lambda: pinned(scene.chat))
    await scene.answered("The status card is off")
    await scene.rig.skip_until(lambda: not pinned(scene.chat))


# Files


def uploads(chat):
    return [content for post in chat.posts() for content in chat.uploads_of(post).values()]


@case("/get notes.txt", "/get src/app.py", "/get prices.py", "/get report.txt")
async def get(scene):
    (file := scene.rig.project / scene.args).parent.mkdir(exist_ok=True)
    file.write_text("the content")
    is_the_demos = scene.args in ("prices.py", "report.txt")
    await scene.leads_to(lambda: uploads(scene.chat) == [b"the content"], is_posted=not is_the_demos)


@case("/diff")
async def diff(scene):
    commit_in(scene.rig.project)
    (scene.rig.project / "committed.txt").write_text("changed\n")
    await scene.answered("committed.txt")


# Settings


@case("/mode")
async def list_modes(scene):
    await scene.answered("to approve each change")


@case("/mode read-only", "/mode ask")
async def choose_a_mode(scene):
    await scene.answered(f"`{scene.args}`", is_posted=scene.args != "ask")
    assert (await scene.next_turn()).mode == scene.args


@case("/mode default")
async def end_a_mode(scene):
    await (await scene.chat.mention("/mode read-only")).reply("read-only")
    await (await scene.chat.mention("/mode")).reply("default")
    await scene.answered("its own permissions")
    assert (await scene.next_turn()).mode is None


@case("/model", "/effort", "/skill")
async def list_choices(scene):
    scene.agent.catalogue = CATALOGUE
    await scene.answered({"model": "`large`", "effort": "`high`", "skill": "Reviews code"}[scene.word])


@case("/model large", "/effort high")
async def choose_for_the_next_turn(scene):
    scene.agent.catalogue = CATALOGUE
    await (await scene.chat.mention(f"/{scene.word}")).reply("Choose with")
    await scene.answered("From the next turn")
    assert getattr((await scene.next_turn()).extras, scene.word) == scene.args


@case("/model default", "/effort default")
async def end_a_choice(scene):
    scene.agent.catalogue = CATALOGUE
    await (await scene.chat.mention(f"/{scene.word}")).reply("Choose with")
    await (await scene.chat.mention("/model large" if scene.word == "model" else "/effort high")).reply("next turn")
    await scene.leads_to(lambda: not scene.setting(scene.word))


@case("/skill review the parser")
async def run_a_skill(scene):
    scene.agent.catalogue = CATALOGUE
    await (await scene.chat.mention("/skill")).reply("Run one with")
    (turn,) = await scene.leads_to(lambda: scene.agent.turns)
    assert (turn.extras.skill, "the parser" in turn.prompt) == ("review", True)


@case("/compact")
async def compact(scene):
    await scene.task(Usage(context_used=90, context_size=100), "Finished.")
    await scene.slash("status")
    await scene.leads_to(lambda: scene.agent.turns[-1].extras.compact)


# With nothing after it, each of these controls says how it is set.
SETTINGS = {
    "/context": "Context is on",
    "/default": "default",
    "/guard": "takes turns with others",
    "/handoffs": "takes no hand-offs",
    "/role": "It has no role",
    "/token": "has no API token",
    "/verbose": "The level is `normal`",
    "/watch": "Watching is off",
}
# Each of these sets a column of the agent's row. The tests in tests/hub show what follows from that.
CHANGES = {
    "/guard off": ("guarded", False),
    "/handoffs on": ("takes_hand_offs", True),
    "/role review each change for security": ("role", "review each change for security"),
    "/token on": ("gets_token", True),
    "/verbose quiet": ("verbosity", "quiet"),
}


@case(*SETTINGS)
async def show_a_setting(scene):
    await scene.answered(SETTINGS[scene.hint])


@case(*CHANGES)
async def change_a_setting(scene):
    column, value = CHANGES[scene.hint]
    await scene.leads_to(lambda: scene.setting(column) == value)


@case("/profile", "/profile deep")
async def profile(scene):
    scene.agent.catalogue = CATALOGUE
    scene.rig.configure(profiles={"deep": {"effort": "high"}})
    await scene.rig.relay("service", "reload")
    if scene.args:
        await scene.slash("profile")
    await scene.answered("the effort `high`")
    assert (await scene.next_turn()).extras.effort == ("high" if scene.args else "")


@case("/image a pelican on a bicycle")
async def image(scene):
    scene.agent.on("pelican", Image("image/png", b"not really a picture"), "Drawn.")
    await scene.leads_to(lambda: uploads(scene.chat) == [b"not really a picture"])


@case("/summary", "/summary none")
async def show_or_remove_the_summary(scene):
    await scene.slash("summary a web shop")
    await scene.slash("summary")
    await scene.answered("has been removed" if scene.args else "a web shop")


@case("/summary a web shop in Django", "/summary some words")
async def set_the_summary(scene):
    await scene.slash("summary")
    await scene.answered("Every agent here gets")
    assert scene.args in (await scene.next_turn()).prompt


# Work that starts by itself


@case('/schedule "weekdays 9am" run the tests')
async def add_a_schedule(scene):
    await scene.slash("schedule")
    zone = "Asia/Kolkata" if scene.chat.name == "slack" else "UTC"
    assert zone in await scene.answered("every weekday at 09:00")


@case("/schedule", "/schedule pause 1", "/schedule resume 1", "/schedule run 1", "/schedule remove 1")
async def manage_a_schedule(scene):
    await scene.slash('schedule "every 2h" water the plants')
    await scene.rig.delivered()
    await scene.slash("schedule")
    answers = {"": "water the plants", "pause": "is paused", "resume": "is on", "run": "echo", "remove": "removed"}
    await scene.answered(answers[scene.args.removesuffix(" 1")])


@case("/trigger add ci find out why this build failed")
async def add_a_trigger(scene):
    await scene.answered("There is a new trigger")


@case("/trigger", "/trigger pause ci", "/trigger resume ci", "/trigger remove ci")
async def manage_a_trigger(scene):
    await scene.slash("trigger add ci look at the build")
    await scene.slash("trigger")
    answers = {"": "look at the build", "pause": "is paused", "resume": "is on", "remove": "has been removed"}
    await scene.answered(answers[scene.args.removesuffix(" ci")])


@case("/budget", "/budget 500k tokens", "/budget off")
async def budget(scene):
    await scene.slash("budget 7k tokens")
    if scene.args:
        await scene.slash("budget")
    await scene.answered({"": "7,000 tokens", "500k tokens": "500,000 tokens a day", "off": "Removed"}[scene.args])


# Sessions


@case("/new")
async def new(scene):
    await scene.answered("fresh session")
    assert (await scene.next_turn()).session is not scene.session


@case("/sessions", "/sessions @coder")
async def sessions(scene):
    if scene.args:
        await scene.second_agent()
    await scene.answered("(now)", is_posted=not scene.args)


@case("/switch 2")
async def switch(scene):
    wanted = scene.agent.new_session(scene.rig.project)
    scene.agent.new_session(scene.rig.project)
    await scene.chat.mention("/sessions")
    await scene.rig.told_privately(scene.chat.OWNER, "Choose with")
    await scene.answered("Later messages go to another")
    assert (await scene.next_turn()).session is wanted


@case("/switch back", "/switch @coder back")
async def switch_back(scene):
    await scene.rig.attach("--name", "coder", "--here")
    await scene.answered("Later messages go to another")
    assert (await scene.next_turn()).session is scene.session


@case("/pick 2")
async def pick(scene):
    for name in ("second", "first"):
        (scene.rig.project / name).mkdir()
        scene.agent.new_session(scene.rig.project / name)
    direct = scene.chat.direct_with(scene.chat.OWNER)
    await scene.chat.say("sessions", channel=direct)
    await scene.rig.post_with("2. Last used")
    assert "`second`" in await scene.answered("Reply to this to go on", channel=direct)


@case("/watch on", "/watch @coder on")
async def watch(scene):
    terminal = scene.agent.terminals.open(scene.session)
    await scene.answered("Watching, as", is_posted="@" not in scene.args)
    await until(lambda: scene.agent.terminals.watches)
    terminal.type("what is it?")
    terminal.finish("It is a pelican.")
    await scene.rig.post_with("It is a pelican.")


@case("/watch off")
async def watch_off(scene):
    scene.agent.terminals.open(scene.session)
    await (await scene.chat.mention("/watch on")).reply("Watching, as")
    await until(lambda: scene.agent.terminals.watches)
    await scene.leads_to(lambda: not scene.agent.terminals.watches)


@case("/takeover", "/fork")
async def get_past_a_terminal(scene):
    await scene.task_behind_a_terminal()
    (turn,) = await scene.leads_to(lambda: scene.agent.turns)
    assert (turn.session is scene.session) == (scene.word == "takeover")


@case("/start codex ~/src/shop")
async def start(scene):
    (shop := Path(scene.rig.env["HOME"], "src", "shop")).mkdir(parents=True)
    await scene.answered("has started and owns `@codex`")
    await (await scene.chat.say("@codex hello")).reply("echo")
    assert scene.agent.turns[0].session.directory == str(shop)


@case("/detach")
async def detach(scene):
    await scene.leads_to(lambda: scene.setting("detached_at"))


# People and other agents


@case("/access", "/access coder")
async def access(scene):
    await scene.chat.mention("hello", scene.chat.STRANGER)
    await scene.rig.told_privately(scene.chat.STRANGER, "access")
    await scene.answered("asks @Olive Owner for access to coder", user=scene.chat.STRANGER)


@case("/grant @Max", "/grant @Max operator")
async def grant(scene):
    await scene.slash("help operator")
    await scene.answered("can now")
    role = "operator" if "operator" in scene.args else "member"
    assert f"As {role}," in await scene.slash("help", user=scene.chat.MEMBER)


@case("/revoke @Max")
async def revoke(scene):
    await scene.rig.grant(scene.chat.MEMBER)
    await scene.answered("Max Member")
    assert "do not have access" in await scene.slash("status", user=scene.chat.MEMBER)


@case("/default on", "/default @coder on")
async def default(scene):
    if "@" in scene.args:
        await scene.second_agent()
    await scene.slash("default @coder off")
    await scene.leads_to(lambda: scene.setting("is_default"))


@case("/handoffs @coder on")
async def hand_offs(scene):
    await scene.second_agent()
    await scene.slash("handoffs @coder")
    await scene.leads_to(lambda: scene.setting("takes_hand_offs"))


@case("/decide some words", "/decide we support Python 3.11 and later")
async def decide(scene):
    await scene.answered("Decision 1")
    assert scene.args in (await scene.next_turn()).prompt


@case("/decisions")
async def decisions(scene):
    await scene.slash("decide use tabs")
    await scene.answered("- Decision 1")


@case("/undecide 2", "/undecide 3")
async def undecide(scene):
    for number in "123":
        await scene.slash(f"decide rule {number}")
    await scene.answered("has revoked")
    left = await scene.slash("decisions")
    assert [number for number in "123" if f"rule {number}" not in left] == [scene.args]


# Reviewing, undoing and shipping


async def turn_that_writes(scene):
    """Run #12, which makes `notes.txt` on the branch `work`. Return the project."""
    project = Project(scene.rig)
    await scene.task(writes({"notes.txt": "new\n"}), "Finished.", shows="1 file changed")
    return project


async def answer_the_card(scene, question, **how):
    """Follow the hint to its card, and then the card's own hint for going ahead."""
    card = await scene.answered(question, **how)
    await scene.chat.say(re.search(r"`([^`]*(?: yes| confirm \d+))`", card)[1], thread=scene.thread)


@case("/diff 12", "/diff branch", "/diff notes.txt", "/diff branch notes.txt", "/diff 12 notes.txt")
async def diff_of_a_part(scene):
    await turn_that_writes(scene)
    await scene.answered("notes.txt  +1 -0", is_posted=scene.args == "12")


@case("/undo", "/undo 12")
async def undo(scene):
    project = await turn_that_writes(scene)
    await answer_the_card(scene, "Undo #12?", is_posted=bool(scene.args))
    await until(lambda: not (project.path / "notes.txt").exists())


@case("/redo", "/redo 12")
async def redo(scene):
    project = await turn_that_writes(scene)
    await (await scene.chat.mention("/undo", thread=scene.thread)).reply("Undo #12?")
    await (await scene.chat.mention("/undo 12 yes", thread=scene.thread)).reply("was undone")
    await answer_the_card(scene, "Redo #12?", is_posted=bool(scene.args))
    await until((project.path / "notes.txt").exists)


@case("/rewind 12")
async def rewind(scene):
    await turn_that_writes(scene)
    await answer_the_card(scene, "Rewind to before #12?")
    await scene.thread.reply("Rewound to before #12")


@case("/commit", "/commit Fix the login form")
async def commit(scene):
    project = await turn_that_writes(scene)
    await answer_the_card(scene, "Commit 1 file", is_posted=bool(scene.args))
    await until(lambda: project.subjects[0] == (scene.args or "work"))


@case("/push", "/pr")
async def push(scene):
    project = await turn_that_writes(scene)
    commit_in(project.path, "more.txt")
    project.host_at("codeberg.org")  # For this host the relay runs no program, and only posts a link.
    await answer_the_card(scene, "1 commit", is_posted=False)
    await until(lambda: "work" in project.remote_refs)


def test_every_hint_has_a_case():
    assert set(hints.every_hint()) - set(CASES) == set()


def test_every_control_has_a_case():
    assert set(CONTROLS) - {hint[1:].split()[0] for hint in CASES} == set()


@pytest.mark.parametrize("hint", CASES)
async def test_a_hint_does_what_it_promises(rig, hint):
    scene = Scene(rig, hint)
    await scene.start()

    await CASES[hint](scene)


async def test_a_hint_also_works_in_a_thread_that_the_bot_has_no_part_in(rig, chat):
    scene = Scene(rig, "/resume")
    await scene.start()
    await scene.queued_task()
    scene.thread = await chat.say("lunch?")

    await scene.leads_to(lambda: rig.states() == ["completed"])
