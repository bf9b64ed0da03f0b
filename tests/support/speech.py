"""Real speech and a real model, which `make .speech/installed` provides."""

import subprocess
import sys

from tests.support.checkout import CHECKOUT

PACKAGES, MODEL = CHECKOUT / ".speech" / "packages", CHECKOUT / ".speech" / "whisper-tiny"


def recording_of(words, kind="ogg", *, silent_seconds=0):
    assert MODEL.exists(), "The speech model is not installed. Run: make .speech/installed"
    command = [sys.executable, CHECKOUT / "tests" / "speech" / "record.py", kind, str(silent_seconds), words]
    return subprocess.run(
        command, env={"PYTHONPATH": str(PACKAGES), "PATH": "/usr/bin:/bin"}, check=True, capture_output=True
    ).stdout
