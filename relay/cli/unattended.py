"""Says what has become of the turns that a stopped relay has left."""

from typing import TYPE_CHECKING

from relay.cli import output
from relay.common.text import count

if TYPE_CHECKING:
    from relay.config.state_folder import StateFolder


def describe(state: "StateFolder") -> str:
    """Return nothing if the relay is running, or has left no turn."""
    if state.is_served() or not any(state.keepers.glob("*.log")):
        return ""
    from runtimes.keeper.keepers import Keepers

    keepers = Keepers(state.keepers)
    running = len(keepers.running_tags())
    sentences = []
    if running:
        option = " --bridge" if state.path.name == "bridge" else ""
        sentences.append(
            f"Still running without the relay, or waiting for an approval: {count(running, 'turn')}. The next start "
            f"rejoins such turns. `relay service stop --agents{option}` ends them, as does `queue.unattended_limit`."
        )
    if ended := len(keepers.tags()) - running:
        sentences.append(f"Ended without the relay: {count(ended, 'turn')}. The next start posts how.")
    return "\n".join(sentences)


def show(state: "StateFolder") -> None:
    if text := describe(state):
        output.say(text)
