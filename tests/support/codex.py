"""The real Codex program in a scratch home, aimed at a loopback model."""

import asyncio
import json
import subprocess
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import asynccontextmanager

import tomlkit
from codex_cli_bin import bundled_codex_path

from tests.support.loopback import until
from tests.support.terminal import open_terminal

CODEX = bundled_codex_path()
_FEATURES_OFF = [
    "plugins",
    "remote_plugin",
    "apps",
    "daemon_auto_start",
    "api_key_model_discovery",
    "shell_snapshot",
    "enable_request_compression",
]


async def _is_listening(socket):
    try:
        _, writer = await asyncio.open_unix_connection(socket.resolve())
    except OSError:
        return False
    writer.close()
    return True


class Codex:
    name, program = "codex", CODEX
    OTHER_MODEL, UNASKED, INSTRUCTIONS = ("--model", "gpt-5.4"), ("-s", "danger-full-access"), "AGENTS.md"

    def __init__(self, root, model):
        self.home = root / "home"
        self.project = root / "project"
        self.config_file = self.home / ".codex" / "config.toml"
        self.config_file.parent.mkdir(parents=True)
        self.project.mkdir(exist_ok=True)
        self.env = {
            "HOME": str(self.home),
            "CODEX_HOME": str(self.config_file.parent),
            "PATH": f"{CODEX.parent}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "SCRIPTED_KEY": "dummy-key",
        }
        provider = {
            "name": "scripted",
            "base_url": f"{model.url}/v1",
            "env_key": "SCRIPTED_KEY",
            "request_max_retries": 0,
            "stream_max_retries": 0,
        }
        self.config = {
            "model": "gpt-5.5",
            "model_provider": "scripted",
            "check_for_update_on_startup": False,
            "web_search": "disabled",
            "model_providers": {"scripted": provider},
            "analytics": {"enabled": False},
            "feedback": {"enabled": False},
            "otel": {"metrics_exporter": "none"},
            "features": dict.fromkeys(_FEATURES_OFF, False),
        }
        self.configure()

    def configure(self, **keys):
        self.config |= keys
        self.config_file.write_text(tomlkit.dumps(self.config))

    @property
    def folder(self):
        return self.config_file.parent

    def retry_slowly(self):
        self.config["model_providers"]["scripted"]["stream_max_retries"] = 5
        self.configure()

    async def spawn_exec(self, *args, cwd=None):
        return await asyncio.create_subprocess_exec(
            *(CODEX, "exec", "--json", "--skip-git-repo-check", *args),
            cwd=cwd or self.project,
            env=self.env,
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
        )

    async def exec(self, *args, cwd=None):
        """Run `codex exec` as a person at the terminal would, and return the session's reference."""
        process = await self.spawn_exec(*args, cwd=cwd)
        out, err = await process.communicate()
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, args, out, err)
        return json.loads(out.splitlines()[0])["thread_id"]

    async def can_resume(self, reference, prompt):
        try:
            return await self.exec("resume", reference, prompt)
        except subprocess.CalledProcessError:
            return False

    @asynccontextmanager
    async def other_program(self):
        """Run another app-server on the same home, as an editor or an open terminal would."""
        process = await asyncio.create_subprocess_exec(
            CODEX, "app-server", env=self.env, cwd=self.home, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, limit=2**26
        )
        try:
            client = _Client(process)
            info = {"name": "other", "version": "0"}
            await client.call("initialize", clientInfo=info, capabilities={"experimentalApi": True})
            yield client
        finally:
            process.stdin.close()
            await process.wait()

    @asynccontextmanager
    async def holding(self, reference, **settings):
        async with self.other_program() as other:
            await other.call("thread/resume", threadId=reference, excludeTurns=True, **settings)
            yield other

    def allow_the_daemon(self):
        """Let Codex start its daemon as in a fresh install, but with its updater off."""
        self.config["features"].pop("daemon_auto_start", None)
        (self.folder / "app-server-daemon").mkdir(exist_ok=True)
        (self.folder / "app-server-daemon" / "settings.json").write_text('{"updater": {"autoUpdateEnabled": false}}')
        seen = {"model_migrations": {"gpt-5.5": "gpt-6-sol"}}  # or the terminal opens with an offer of that model
        self.configure(projects={str(self.project): {"trust_level": "trusted"}}, notice=seen)

    async def start_daemon(self, *options):
        """Start the daemon directly. The terminal's way is slower, since it first copies the whole program."""
        self.allow_the_daemon()
        socket = self.folder / "app-server-control" / "app-server-control.sock"
        command = (CODEX, "app-server", *options, "--listen", "unix://")
        daemon = await asyncio.create_subprocess_exec(
            *command, env=self.env, cwd=self.home, stdin=DEVNULL, stderr=DEVNULL
        )
        await until(lambda: _is_listening(socket), what="its socket")
        return daemon

    @asynccontextmanager
    async def terminal(self, reference, *options):
        async with open_terminal(CODEX, "resume", reference, *options, cwd=self.project, env=self.env) as terminal:
            await terminal.shows("echo:", timeout=90)
            yield terminal

    async def sessions_of_every_reach(self):
        planning = await self.start_session(sandbox="read-only", approvalPolicy="untrusted")
        async with self.holding(planning) as other:
            await other.turn(planning, "plan", collaborationMode={"mode": "plan", "settings": {"model": "gpt-5.5"}})
        return [
            planning,
            await self.start_session(permissions=":workspace", approvalPolicy="on-request"),
            await self.exec("-s", "workspace-write", "-c", "sandbox_workspace_write.network_access=true", "hello"),
            await self.exec("-s", "danger-full-access", "hello"),
        ]

    async def session_that_asks(self):
        return await self.start_session(sandbox="workspace-write", approvalPolicy="untrusted")

    async def start_session(self, prompt="hello from the desk", **settings):
        """Create a session with settings that `codex exec` cannot give, such as asking for approval."""
        async with self.other_program() as other:
            started = await other.call("thread/start", cwd=str(self.project), **settings)
            await other.turn(started["thread"]["id"], prompt)
            return started["thread"]["id"]


class _Client:
    def __init__(self, process):
        self._process = process

    async def read_until(self, matches):
        while not matches(message := json.loads(await self._process.stdout.readline())):
            pass
        return message

    async def call(self, method, **params):
        self._process.stdin.write(json.dumps({"id": method, "method": method, "params": params}).encode() + b"\n")
        answer = await self.read_until(lambda message: message.get("id") == method)
        assert "result" in answer, answer
        return answer["result"]

    async def turn(self, reference, prompt, **settings):
        await self.call("turn/start", threadId=reference, input=[{"type": "text", "text": prompt}], **settings)
        await self.read_until(lambda message: message.get("method") == "turn/completed")
