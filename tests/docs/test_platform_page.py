"""The adapter that docs/adding-a-platform.md prints passes the contract tests."""

import re
from pathlib import Path

from platforms.testing import PlatformContract
from tests.docs.toy_service import FakeToy


def adapter_on_the_page():
    page = Path(__file__).parents[2] / "docs" / "adding-a-platform.md"
    module = {"__name__": "relay_toy"}
    exec(re.search(r"```python\n(.*?)```", page.read_text(), re.DOTALL)[1], module)
    return module["adapter"]


class TestToy(PlatformContract):
    adapter = adapter_on_the_page()
    service_class = FakeToy
