"""The tests that every platform adapter must pass, for use in any repository. They need `agent-relay[testing]`.

Write a `FakeService` for your chat service, and subclass `PlatformContract` in a test file:

    class TestMyChat(PlatformContract):
        adapter = relay_mychat.adapter
        service_class = MyFakeService
"""

import pytest

# pytest explains a failed assertion only in the modules that it is told of before they are imported.
pytest.register_assert_rewrite("platforms.testing.contract")

from platforms.testing.bench import Bench, open_bench, until  # noqa: E402
from platforms.testing.contract import PlatformContract  # noqa: E402
from platforms.testing.inbox import RecordingInbox  # noqa: E402
from platforms.testing.service import RETRY_AFTER_SECONDS, FakeService, Fault, SeenPost  # noqa: E402

__all__ = [
    "RETRY_AFTER_SECONDS",
    "Bench",
    "FakeService",
    "Fault",
    "PlatformContract",
    "RecordingInbox",
    "SeenPost",
    "open_bench",
    "until",
]
