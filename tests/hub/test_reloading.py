"""`relay service reload` changes a running relay, and never restarts it or cuts a turn."""

from tests.support.in_process.chat import OWNER, STRANGER


async def reload(rig, **config):
    rig.configure(**config)
    return (await rig.relay("service", "reload")).strip()


async def test_a_new_admin_can_prompt_at_once_and_a_running_turn_goes_on(rig, chat, agent):
    await rig.start()
    gate = agent.hold("slow")
    running = await chat.mention("slow")
    await gate.reached()

    assert await reload(rig, admins=[STRANGER]) == "The config has been reloaded."

    asked = await chat.mention("hello", STRANGER)
    gate.open()
    await rig.settled()
    assert (running.texts, asked.texts) == (["finished slow"], ["echo: hello"])


async def test_a_removed_admins_waiting_message_does_not_run(rig, chat, agent):
    await rig.start(admins=[STRANGER])
    gate = agent.hold("slow")
    await chat.mention("slow")
    await gate.reached()
    asked = await chat.mention("hello", STRANGER)

    await reload(rig, admins=[])

    gate.open()
    await rig.settled()
    assert "no longer has access" in asked.texts[-1]


async def test_a_new_root_takes_effect_and_so_does_its_removal(rig, chat):
    (other := rig.root / "other").mkdir()
    (third := rig.root / "other" / "third").mkdir()
    await rig.start(admins=[OWNER])

    await reload(rig, allowed_roots=[str(other)])
    await chat.slash(f"start {rig.runtime_name} {other} --name second")
    await rig.settled()
    await reload(rig, allowed_roots=[])
    await chat.slash(f"start {rig.runtime_name} {third} --name third")
    await rig.settled()

    directories = rig.query("SELECT directory FROM binding WHERE detached_at IS NULL ORDER BY id")
    assert directories == [(str(rig.project),), (str(other),)]


async def test_a_new_brake_takes_effect(rig, chat):
    await rig.start()

    await reload(rig, brakes={"person_turns_an_hour": 1})

    await (await chat.mention("one")).reply()
    await chat.mention("two")
    await rig.settled()
    assert rig.states() == ["completed", "held"]


async def test_a_new_timing_of_the_bridge_takes_effect(rig, chat, agent):
    await rig.start()

    await reload(rig, queue={"progress_after": "0s"})

    agent.hold("slow")
    await (await chat.mention("slow")).reply("Working")


async def test_a_change_that_needs_a_restart_is_named_and_the_rest_is_applied(rig, chat):
    await rig.start()

    said = await reload(rig, admins=[STRANGER], notify={"after": "5m"})

    assert "apart from: notify" in said
    assert await (await chat.mention("hello", STRANGER)).reply() == "echo: hello"


async def test_a_wrong_config_changes_nothing(rig, chat):
    await rig.start(admins=[STRANGER])
    rig.config_file.write_text("admin = []")

    ran = await rig.run("service", "reload")

    assert (ran.status, "unknown key `admin`" in ran.err) == (1, True)
    assert await (await chat.mention("hello", STRANGER)).reply() == "echo: hello"
