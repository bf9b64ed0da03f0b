"""`[notify]`: turns that end while the relay is stopped."""

import pytest

from runtimes.base import mark
from tests.support.in_process.agent import approval
from tests.support.in_process.chat import DIRECT, OWNER
from tests.support.loopback import until

LONG = 65


@pytest.fixture
def open_terminal(rig, agent):
    def open_in(name):
        (directory := rig.project / name).mkdir()
        return agent.terminals.open(agent.new_session(directory.resolve()))

    return open_in


@pytest.fixture
async def terminal(rig, open_terminal):
    """Serve with alerts on, and return a terminal that the relay has seen."""
    rig.configure(allowed_roots=[str(rig.project)], notify={"to": OWNER})
    terminal = open_terminal("shop")
    await rig.serve()
    await until(lambda: rig.query("SELECT 1 FROM open_terminal"))
    return terminal


@pytest.fixture
def alerts_after_a_start(rig, chat, open_terminal):
    """Return a function that starts the relay, and returns every post once any missed alert has had its time."""

    async def start():
        name = f"later-{len(chat.posts)}"
        later = open_terminal(name)
        later.type("work")
        await rig.serve()
        await until(lambda: (later.session.reference,) in rig.query("SELECT reference FROM open_terminal"))
        rig.skip(LONG)
        later.finish(name)
        last = await chat.new_thread(name)
        await rig.settled()
        return [post.text for post in chat.posts if post is not last]

    return start


def run_a_turn(rig, terminal, answer="All green.", seconds=LONG, prompt="the private prompt"):
    terminal.type(prompt)
    rig.skip(seconds)
    terminal.finish(answer)


async def test_a_turn_that_ends_while_the_relay_is_stopped_is_reported(rig, terminal, alerts_after_a_start):
    terminal.type("the private prompt")
    await rig.service.stop()
    rig.skip(LONG)
    terminal.finish("All green.")
    rig.skip(2 * 3600)

    (alert,) = await alerts_after_a_start()

    assert alert.startswith("**scripted in `shop` has finished,** after 1m 5s. That was 2h")
    assert "ago, while the relay was away.\n\nAll green." in alert


async def test_a_terminal_that_was_opened_meanwhile_is_reported(rig, terminal, open_terminal, alerts_after_a_start):
    await rig.service.kill()
    run_a_turn(rig, open_terminal("blog"))

    (alert,) = await alerts_after_a_start()

    assert "in `blog` has finished" in alert


async def test_a_second_restart_does_not_report_it_again(rig, chat, terminal, alerts_after_a_start):
    await rig.service.kill()
    run_a_turn(rig, terminal)
    await rig.serve()
    await rig.skip_until(lambda: chat.posts)
    await rig.settled()
    await rig.service.kill()

    assert len(await alerts_after_a_start()) == 1


async def test_a_start_that_is_cut_short_does_not_lose_it(rig, terminal, alerts_after_a_start):
    await rig.service.kill()
    run_a_turn(rig, terminal)
    await rig.serve()
    await rig.service.kill()

    assert len(await alerts_after_a_start()) == 1


async def test_an_earlier_restart_during_the_turn_does_not_make_it_short(rig, terminal, alerts_after_a_start):
    terminal.type("work")
    await alerts_after_a_start()
    await rig.restart()
    skipped = rig.seconds_skipped
    await rig.skip_until(lambda: rig.seconds_skipped > skipped + 15)
    await rig.service.kill()
    terminal.finish("All green.")

    assert [text for text in await alerts_after_a_start() if "All green." in text]


async def test_only_a_terminals_last_turn_is_reported(rig, terminal, alerts_after_a_start):
    await rig.service.kill()
    run_a_turn(rig, terminal, "First.")
    rig.skip(10)
    run_a_turn(rig, terminal, "Second.")

    (alert,) = await alerts_after_a_start()

    assert "Second." in alert


async def test_turns_without_a_break_count_as_one(rig, terminal, alerts_after_a_start):
    await rig.service.kill()
    run_a_turn(rig, terminal, "First.")
    terminal.begin_queued("then commit")
    terminal.finish("Committed.")

    (alert,) = await alerts_after_a_start()

    assert "Committed." in alert


async def test_a_followed_turns_answer_is_posted_only_in_its_thread(rig, chat, terminal, alerts_after_a_start):
    terminal.type("work")
    terminal.ask(approval("make deploy"))
    await rig.skip_until(lambda: chat.posts)
    await chat.click(card := await chat.new_thread(), "Allow once")
    await until(lambda: terminal.answers)
    await rig.settled()
    await rig.service.kill()
    rig.skip(LONG)
    terminal.finish("Deployed.")

    assert len(await alerts_after_a_start()) == 2
    assert card.texts[0].startswith("Deployed.")


@pytest.mark.parametrize("why", ["short", "from chat", "typed since", "prompted since", "closed", "days ago"])
async def test_a_turn_that_needs_nobody_is_not_reported(rig, terminal, alerts_after_a_start, why):
    await rig.service.kill()
    prompt = f"{mark('abc')} From someone.\nwork" if why == "from chat" else "work"
    run_a_turn(rig, terminal, seconds=10 if why == "short" else LONG, prompt=prompt)
    rig.skip(3 * 86400 if why == "days ago" else 600)
    if why == "typed since":
        terminal.touch()
    elif why == "prompted since":
        terminal.begin_queued("more")  # A terminal with no plugin does not say when someone typed.
    elif why == "closed":
        terminal.close()

    assert await alerts_after_a_start() == []


async def test_a_turn_from_before_alerts_were_on_is_not_reported(rig, open_terminal, alerts_after_a_start):
    run_a_turn(rig, open_terminal("shop"))
    rig.configure(allowed_roots=[str(rig.project)], notify={"to": OWNER})

    assert await alerts_after_a_start() == []


async def test_a_turn_from_while_alerts_were_off_is_not_reported(rig, terminal, alerts_after_a_start):
    rig.configure(notify={})
    await rig.restart()
    run_a_turn(rig, terminal)
    await rig.service.kill()
    rig.configure(notify={"to": OWNER})

    assert await alerts_after_a_start() == []


async def test_a_turn_that_ended_during_a_mute_is_not_reported(rig, chat, terminal, alerts_after_a_start):
    run_a_turn(rig, terminal, "First.")
    first = await chat.new_thread()
    await chat.slash("mute 10m", channel=DIRECT)
    await rig.settled()
    await rig.service.kill()
    run_a_turn(rig, terminal, "Muted.")
    rig.skip(600)

    assert await alerts_after_a_start() == [first.text]


async def test_a_former_recipients_alert_is_not_sent_to_the_next(rig, chat, terminal, alerts_after_a_start):
    rig.configure(notify={"to": "room:inbox"})
    await rig.restart()
    run_a_turn(rig, terminal)
    await until(lambda: rig.query("SELECT 1 FROM roommessage WHERE text LIKE '%All green.%'"))
    await rig.service.kill()
    rig.configure(notify={"to": OWNER})

    assert await alerts_after_a_start() == []


async def test_a_damaged_record_does_not_stop_later_alerts(rig, terminal, alerts_after_a_start):
    await rig.service.kill()
    (rig.state / "alerts.json").write_text("{")

    assert await alerts_after_a_start() == []
