"""A platform without tokens loads only its settings and its notation."""

import subprocess
import sys

_LIST_MODULES = """
import sys
import relay.service.hub
from relay.installation.installation import Installation
Installation.load(None)
print(*sys.modules)
"""


def test_the_service_loads_no_client_of_a_platform_that_is_off_and_no_speech_model(tmp_path):
    command = [sys.executable, "-c", _LIST_MODULES]
    loaded = subprocess.run(
        command, env={"HOME": str(tmp_path)}, check=True, capture_output=True, text=True
    ).stdout.split()

    of_adapters = {
        name for name in loaded if name.startswith(("platforms.matrix.", "platforms.telegram.", "platforms.tintwire."))
    }
    assert {name.rpartition(".")[2] for name in of_adapters} == {"ids", "settings", "splitting", "outgoing"}
    assert not {"platforms.http", "av", "faster_whisper", "relay.speech.whisper_process"} & set(loaded)
