"""Short runs of the drill, and a check of its scoring."""

import pytest

from tests.drill import REPEAT, Drill, PolledDrill, Score, TeamDrill, score
from tests.support.polled import server_for


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("platform", "runtime"),
    [
        ("discord", "codex"),
        *(pytest.param("slack", runtime, marks=pytest.mark.exhaustive) for runtime in ("claude", "pi", "opencode")),
    ],
)
async def test_the_short_drill(rig, platform, runtime):
    drill = Drill(rig, platform, seed=1, runtime=runtime)
    result = await drill.run(messages=100, kills=20)

    assert result.clean, result
    assert result.uncertain + result.failed < 50, "most messages must get their answer"
    assert (len(drill.said), drill.done["relay kills"] + drill.done["agent kills"]) == (100, 20)


@pytest.mark.exhaustive
@pytest.mark.timeout(900)
@pytest.mark.parametrize("platform", ["matrix", "telegram", "tintwire"])
async def test_the_short_drill_on_a_service_that_is_polled(rig, request, platform):
    async with server_for(platform, lambda: request.getfixturevalue("synapse")) as server:
        drill = PolledDrill(rig, rig.add(server).name, seed=1)
        result = await drill.run(messages=100, kills=20)

    assert result.clean, result
    assert result.uncertain + result.failed < 50, "most messages must get their answer"
    repeats = [text for _, _, label, text in drill.posts() if label.endswith(REPEAT)]
    if platform == "matrix":
        assert repeats == []
    if platform == "tintwire":
        assert all("was chosen" in text for text in repeats), "only a card that has changed may be sent again"
    assert (len(drill.said), drill.done["relay kills"] + drill.done["agent kills"]) == (100, 20)


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("runtime", ["codex", pytest.param("claude", marks=pytest.mark.exhaustive), "pi", "opencode"])
async def test_no_command_is_uncertain_if_only_the_relay_is_killed(rig, runtime):
    result = await Drill(rig, "slack", seed=1, runtime=runtime, victims="relay").run(messages=50, kills=10)

    assert result == Score(0, 0, 0, 0, uncertain=0, failed=0, processes_left=0)


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_the_short_drill_for_a_team(rig, postgres):
    drill = TeamDrill(rig, "slack", 1, postgres)
    result = await drill.run(messages=60, kills=12)

    assert result.clean, result
    assert result.uncertain + result.failed < 20, "most messages must get their answer"
    assert drill.done.keys() >= {"hub kills", "bridge kills", "database restarts", "cut links", "standby kills"}


def test_the_score_sees_each_kind_of_fault():
    written = [("C1", "a"), ("C1", "a"), ("C1", "b")]
    prompts = ["job 0.", "job 1.", "job 2."]
    posts = [
        ("C1", "a", "#1", "done: job 0."),
        ("C1", "a", "#2", "The outcome is uncertain."),
        ("C1", "b", "#3", "done: job 2."),
    ]

    assert score(written, prompts, posts) == Score(0, 0, 0, 0, uncertain=1, failed=0)
    assert score(written, prompts, posts[::2]).without_outcome == 1
    assert score(written, prompts, [*posts[:2], ("C1", "a", "#3", "done: job 2.")]).without_outcome == 1
    assert score(written, [*prompts, "job 1."], posts).run_twice == 1
    assert score(written, prompts, posts + posts[:2]).doubled_replies == 2
    assert score(written, prompts[::-1], posts).out_of_order == 2
    assert score(written, prompts, posts[::-1]).out_of_order == 1
    labelled = score(written, prompts, [*posts, ("C1", "b", "#3 (may be a repeat)", "done: job 2.")])
    assert (labelled.doubled_replies, labelled.labelled_repeats) == (0, 1)


@pytest.mark.parametrize(("label", "doubled"), [("#1 (may be a repeat)", 0), ("#1", 1)])
def test_a_card_that_is_sent_again_after_a_choice_counts_as_doubled_only_without_its_label(label, doubled):
    posts = [
        ("C1", "a", "#1", "The outcome is uncertain.\nChoose Retry or Skip."),
        ("C1", "a", label, "The outcome is uncertain.\nSkip was chosen."),
    ]

    assert score([("C1", "a")], ["job 0."], posts).doubled_replies == doubled
