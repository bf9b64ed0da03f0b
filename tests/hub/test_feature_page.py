"""The control that docs/adding-a-feature.md prints works as that page says."""

import re
import textwrap

import pytest

from relay.hub.controls.registry import AGENT_CONTROLS
from tests.support.checkout import CHECKOUT
from tests.support.in_process.chat import OWNER


@pytest.fixture
def examples(monkeypatch):
    """Run the page's Python blocks, and make its control usable."""
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs" / "adding-a-feature.md").read_text(), re.DOTALL):
        exec(textwrap.dedent(block), names)
    monkeypatch.setitem(AGENT_CONTROLS, "owner", names["owner"])
    return names


async def test_the_pages_own_test_passes(rig, chat, examples):
    await examples["test_owner_names_the_owner"](rig, chat)


async def test_the_example_pings_the_owner(rig, chat, examples):
    await rig.start()

    await chat.slash("owner ping")
    await rig.settled()

    assert chat.pinged == [OWNER]
