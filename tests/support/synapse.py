"""A real Synapse in a scratch folder. It listens on loopback only, and talks to no other server."""

import contextlib
import json
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from tests.support.checkout import CHECKOUT
from tests.support.loopback import free_port

SERVER_NAME = "chat.test"
_NO_LIMIT = {"per_second": 10_000, "burst_count": 10_000}
_LIFTED = {
    "rc_message": _NO_LIMIT,
    "rc_room_creation": _NO_LIMIT,
    "rc_joins": {"local": _NO_LIMIT},
    "rc_joins_per_room": _NO_LIMIT,
    "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), _NO_LIMIT),
    "rc_login": dict.fromkeys(("address", "account", "failed_attempts"), _NO_LIMIT),
    "rc_media_create": _NO_LIMIT,
}


def _config(folder, port):
    listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "resources": [{"names": ["client"]}]}
    database = {"name": "sqlite3", "args": {"database": ":memory:"}}
    return {
        "server_name": SERVER_NAME,
        "listeners": [listener],
        "database": database,
        "media_store_path": f"{folder}/media",
        "signing_key_path": f"{folder}/signing.key",
        "pid_file": f"{folder}/pid",
        "log_config": f"{folder}/log.yaml",
        "macaroon_secret_key": "only for tests",
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "report_stats": False,
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "rc_registration": _NO_LIMIT,
        "bcrypt_rounds": 4,
    }


def _answers(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/_matrix/client/versions"):
            return True
    except OSError:
        return False


@contextlib.contextmanager
def running_synapse(*, with_default_limits=False):
    """Yield the server's address."""
    python = CHECKOUT / ".services" / "bin" / "python"
    assert python.exists(), "Synapse is not installed. Run: make .services/installed"
    with tempfile.TemporaryDirectory(prefix="relay-synapse-") as name:
        folder, url = Path(name), f"http://127.0.0.1:{(port := free_port())}"
        (folder / "config.yaml").write_text(
            json.dumps(_config(folder, port) | ({} if with_default_limits else _LIFTED))
        )
        (folder / "log.yaml").write_text(json.dumps({"version": 1, "root": {"level": "ERROR"}}))
        command = [python, "-m", "synapse.app.homeserver", "--config-path", folder / "config.yaml"]
        with (folder / "output").open("w") as output:
            process = subprocess.Popen(command, env={"HOME": name}, cwd=folder, stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + 120
            while not _answers(url):
                assert process.poll() is None and time.monotonic() < deadline, (folder / "output").read_text()
                time.sleep(0.1)
            yield url
        finally:
            process.kill()
            process.wait()
