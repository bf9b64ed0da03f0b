"""A stand-in for macOS's `launchctl`, which runs one agent as its file says. It never restarts it."""

import plistlib
import subprocess
import sys
from pathlib import Path

import psutil

verb, *_, last = sys.argv[1:]
loaded = Path.home() / "launchd-job"
if verb == "bootstrap":
    if loaded.exists():
        sys.exit("Bootstrap failed: 5: Input/output error")
    job = plistlib.loads(Path(last).read_bytes())
    with Path(job["StandardOutPath"]).open("a") as log:
        environment = {"HOME": str(Path.home())} | job["EnvironmentVariables"]
        process = subprocess.Popen(job["ProgramArguments"], env=environment, cwd="/", stdout=log, stderr=log)
    loaded.write_text(str(process.pid))
elif verb != "enable" and not loaded.exists():
    sys.exit(113)
elif verb == "bootout":
    process = psutil.Process(int(loaded.read_text()))
    process.terminate()
    while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
        psutil.wait_procs([process], timeout=0.1)
    loaded.unlink()
