"""The real Claude Code, pi and OpenCode, each in a scratch home and aimed at a loopback model."""

import asyncio
import json
import subprocess
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import asynccontextmanager

from tests.support.checkout import CHECKOUT
from tests.support.codex import Codex
from tests.support.terminal import open_terminal

AGENTS = CHECKOUT / ".agents"
KEY = "dummy-key"
GATE = """export default (pi) => pi.on("tool_call", async (event, context) => {
  if (!(await context.ui.confirm("Run it?", event.input.command))) return { block: true, reason: "not confirmed" };
});"""


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def write_extension(folder, source):
    """Install an extension for pi."""
    (folder / "extensions").mkdir(parents=True, exist_ok=True)
    (folder / "extensions" / "own.ts").write_text(source)


class Desk:
    """An agent's own program, as a person would use it at their terminal."""

    UNASKED = ()  # the options that let commands run without approval
    INSTRUCTIONS = "AGENTS.md"

    def __init__(self, root, model):
        self.program = AGENTS / "bin" / self.name
        assert self.program.exists(), f"{self.name} is not installed: run `make .agents/installed`"
        self.home, self.project, self.model = root / "home", root / "project", model
        # A folder of its own, so that the relay finds no other agent.
        programs = root / f"{self.name}-bin"
        for folder in (self.home, self.project, programs):
            folder.mkdir(exist_ok=True)
        for program in (self.program, AGENTS / "bin" / "node"):
            (programs / program.name).symlink_to(program)
        self.env = {"HOME": str(self.home), "PATH": f"{programs}:/usr/bin:/bin", "LANG": "C.UTF-8"}

    async def run(self, *args, cwd=None):
        process = await asyncio.create_subprocess_exec(
            self.program, *args, cwd=cwd or self.project, env=self.env, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
        )
        out, err = await process.communicate()
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, args, out, err)
        return out.decode()

    async def exec(self, *args, cwd=None):
        """Run one turn as a person at the terminal would, and return the session's reference."""
        return json.loads((await self.run(*self.ONE_TURN, *args, cwd=cwd)).splitlines()[0])[self.ID]

    async def can_resume(self, reference, prompt, *options):
        return await self.exec(self.RESUME, reference, *options, prompt)

    @asynccontextmanager
    async def holding(self, reference, shown="echo:", *options):
        """Keep the session open in the agent's terminal program."""
        command = (self.program, self.RESUME, reference, *options)
        async with open_terminal(*command, cwd=self.project, env=self.env) as terminal:
            await terminal.shows(shown)
            yield terminal

    @asynccontextmanager
    async def in_terminal(self, reference, *options, shown="echo:", **variables):
        """Keep the session open in the agent's terminal program, with its plugins and these further variables."""
        env = {name: value for name, value in self.env.items() if name != "OPENCODE_PURE"} | variables
        resuming = (self.RESUME, reference) if reference else ()
        async with open_terminal(self.program, *resuming, *options, cwd=self.project, env=env) as terminal:
            await terminal.shows(shown, timeout=90)
            yield terminal

    def retry_slowly(self):
        """Let the agent pause between retries, as it does by default."""

    async def sessions_of_every_reach(self):
        """Create one session for each level of permissions, and return their references."""
        return [await self.exec(*options, "hello") for options in self.REACHES]


class Claude(Desk):
    INSTRUCTIONS = "CLAUDE.md"
    name, ONE_TURN, ID, RESUME = "claude", ("-p", "--output-format", "json"), "session_id", "--resume"
    REACHES = tuple(("--permission-mode", mode) for mode in ("plan", "dontAsk", "default", "acceptEdits"))
    OTHER_MODEL, NARROW = ("--model", "claude-haiku-4-5"), ("--permission-mode", "plan")

    def __init__(self, root, model):
        super().__init__(root, model)
        self.folder = self.home / ".claude"
        off = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"]
        off += ["DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "DISABLE_ERROR_REPORTING"]
        self.env |= {"CLAUDE_CONFIG_DIR": str(self.folder), "ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY}
        self.env |= dict.fromkeys(off, "1")
        first_run = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY], "rejected": []}}
        trust = {"projects": {str(self.project): {"hasTrustDialogAccepted": True}}}
        write_json(self.folder / ".claude.json", first_run | trust)
        self.configure(permissions={"allow": ["Bash"], "defaultMode": "default"})

    def configure(self, **settings):
        # Or the terminal opens with an offer of auto mode.
        write_json(self.folder / "settings.json", {"disableAutoMode": "disable"} | settings)

    def file(self, reference):
        (file,) = self.folder.glob(f"projects/*/{reference}.jsonl")
        return file

    async def session_that_asks(self):
        self.configure()
        return await self.exec("hello")


class Pi(Desk):
    name, ONE_TURN, ID, RESUME = "pi", ("-p", "--mode", "json"), "id", "--session"
    REACHES = ((), ("--tools", "read,ls"), ("--tools", "read,edit"), ("--no-tools",))
    OTHER_MODEL, NARROW = ("--model", "scripted/second"), ("--tools", "read")

    def __init__(self, root, model):
        super().__init__(root, model)
        self.folder = self.home / ".pi" / "agent"
        self.env |= {"PI_CODING_AGENT_DIR": str(self.folder), "PI_OFFLINE": "1", "PI_TELEMETRY": "0"}
        models = [
            {"id": name, "input": ["text", "image"], "reasoning": name == "second"} for name in ("first", "second")
        ]
        provider = {"baseUrl": model.url, "api": "anthropic-messages", "apiKey": KEY, "models": models}
        write_json(self.folder / "models.json", {"providers": {"scripted": provider}})
        self.configure()

    def configure(self, **settings):
        defaults = {"defaultProvider": "scripted", "defaultModel": "first", "retry": {"baseDelayMs": 1}}
        defaults["compaction"] = {"keepRecentTokens": 1}  # or a test's session is too small to compact
        write_json(self.folder / "settings.json", defaults | settings)

    def retry_slowly(self):
        self.configure(retry={})

    def file(self, reference):
        (file,) = self.folder.glob(f"sessions/*/*_{reference}.jsonl")
        return file

    async def session_that_asks(self):
        write_extension(self.folder, GATE)
        return await self.exec("hello")


class OpenCode(Desk):
    name, ONE_TURN, ID, RESUME = "opencode", ("run", "--format", "json"), "sessionID", "--session"
    REACHES = ((), ("--agent", "plan"))
    OTHER_MODEL, NARROW = ("--model", "scripted/second"), ("--agent", "plan")

    def __init__(self, root, model):
        super().__init__(root, model)
        off = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE", "EXTERNAL_SKILLS"]
        self.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in off}
        self.env |= {"OPENCODE_PURE": "1", "npm_config_offline": "true"}
        self.folder = self.home / ".config" / "opencode"
        write_json(catalogue := self.home / "no-models.json", {})  # reading its own is half of every start
        self.env["OPENCODE_MODELS_PATH"] = str(catalogue)
        self.configure()

    def configure(self, **settings):
        options = {"baseURL": f"{self.model.url}/v1", "apiKey": KEY}
        sees = {
            "modalities": {"input": ["text", "image"], "output": ["text"]},
            "limit": {"context": 200_000, "output": 32_000},
        }
        variants = {"low": {"thinking": {"type": "enabled", "budgetTokens": 1024}}}
        models = {"first": sees, "second": sees | {"reasoning": True, "variants": variants}}
        provider = {"npm": "@ai-sdk/anthropic", "options": options, "models": models}
        defaults = {"model": "scripted/first", "small_model": "scripted/first", "share": "disabled"}
        defaults["$schema"] = "https://opencode.ai/config.json"  # or it adds that itself
        defaults |= {"enabled_providers": ["scripted"], "provider": {"scripted": provider}}
        write_json(self.folder / "opencode.json", defaults | settings)

    async def session_that_asks(self):
        self.configure(permission={"bash": "ask", "edit": "ask"})
        return await self.exec("hello")

    async def exec(self, *args, cwd=None):
        return await super().exec(*args[:-1], *args[-1].split(), cwd=cwd)  # it puts quotes round a text with spaces

    @asynccontextmanager
    async def holding(self, reference):
        """Keep a turn running in the session, since an idle OpenCode terminal does not block the relay."""
        gate = self.model.hold("held at the desk")
        turn = asyncio.create_task(self.can_resume(reference, "held at the desk"))
        await gate.reached.wait()
        try:
            yield
        finally:
            gate.open()
            await turn


DESKS = {"codex": Codex, "claude": Claude, "pi": Pi, "opencode": OpenCode}
