"""Install the relay's plugin for Claude Code. It comes from a local marketplace, which open terminals load at once."""

import contextlib
import hashlib
import json
import shutil
from pathlib import Path

from runtimes.base import Blocked, PluginStatus
from runtimes.claude.history import PLUGIN_NAME, config_folder
from runtimes.claude.records.mod import InstalledPlugins, Settings
from runtimes.plugins import files
from runtimes.program import Program

_MARKETPLACE = "agent-relay"
_ID = f"{PLUGIN_NAME}@{_MARKETPLACE}"
_OLDEST = (2, 1, 358)  # mods are older, but this is the first version that is known to have every call of this one
_INSTALL = "Run `relay plugin install claude` on the agent's machine."


def _marketplace_folder() -> Path:
    return config_folder().absolute() / _MARKETPLACE


def _plugin_files(folder: Path) -> dict[str, str]:
    modules = {file.name: file.read_text() for file in sorted(Path(__file__).with_name("mod").glob("*.js"))}
    modules |= files.shared_files(folder, "claude")
    # Claude Code keeps a copy of each version, so the version must change whenever a file does.
    digest = hashlib.sha256(json.dumps(modules).encode()).hexdigest()[:12]
    manifest = {"name": PLUGIN_NAME, "version": f"1.0.0-{digest}", "description": "Shares this terminal with chat"}
    return {f"hooks/{name}": text for name, text in modules.items()} | {
        "hooks/hooks.json": json.dumps({"modules": ["./register.js"]}),
        ".claude-plugin/plugin.json": json.dumps(manifest),
    }


def _installed_copy() -> Path | None:
    with contextlib.suppress(OSError, ValueError):
        listed = InstalledPlugins.model_validate_json((config_folder() / "plugins/installed_plugins.json").read_bytes())
        return next((Path(each.install_path) for each in listed.plugins.get(_ID, []) if each.scope == "user"), None)
    return None


def _settings() -> Settings:
    try:
        return Settings.model_validate_json((config_folder() / "settings.json").read_bytes())
    except (OSError, ValueError):
        return Settings()


def status(folder: Path) -> PluginStatus:
    """Check the plugin from Claude Code's files."""
    copy = _installed_copy()
    if not copy:
        return PluginStatus(is_installed=False)
    settings = _settings()
    if not settings.enabled_plugins.get(_ID):
        return PluginStatus(True, f"The plugin is switched off in Claude Code. {_INSTALL}")
    if settings.disable_all_hooks:
        return PluginStatus(True, "`disableAllHooks` in Claude Code's settings.json keeps the plugin out. Remove it.")
    wanted = _plugin_files(folder)
    if not (files.are_current(copy, wanted) and files.are_current(_marketplace_folder() / "plugin", wanted)):
        return PluginStatus(True, f"The plugin is out of date, or was installed for another relay. {_INSTALL}")
    return PluginStatus(is_installed=True)


def why_not_shared(folder: Path) -> str:
    """Say why a terminal has no connected plugin, and what to do about it."""
    found = status(folder)
    if not found.is_installed:
        return f"Chat can share a terminal only through the relay's plugin, which is not installed. {_INSTALL}"
    return found.problem or (
        "The relay's plugin is not running in that terminal. Enter `/reload-plugins` there. "
        "`--bare`, `--safe-mode` and an organisation's policy keep it out."
    )


async def install(program: Program, folder: Path) -> str:
    await program.require_version(_OLDEST, "run the relay's plugin")
    wanted, earlier = _plugin_files(folder), _installed_copy()
    listing = {
        "name": _MARKETPLACE,
        "owner": {"name": "Agent Relay"},
        "plugins": [{"name": PLUGIN_NAME, "source": "./plugin"}],
    }
    files.write(_marketplace_folder() / "plugin", wanted)
    files.write(_marketplace_folder(), {".claude-plugin/marketplace.json": json.dumps(listing)})
    is_outdated = earlier is not None and not files.are_current(earlier, wanted)
    await program.output("plugin", "marketplace", "add", str(_marketplace_folder()))
    if is_outdated:
        await program.output("plugin", "uninstall", "--scope=user", _ID)
    await program.output("plugin", "install", "--scope=user", _ID)
    if not _settings().enabled_plugins.get(_ID):
        await program.output("plugin", "enable", "--scope=user", _ID)
    if is_outdated:
        return "Open terminals run the earlier version until you enter `/reload-plugins` in them."
    return "Open terminals load it at once."


async def uninstall(program: Program) -> str:
    was_installed = _installed_copy() is not None
    if was_installed:
        await program.output("plugin", "uninstall", "--scope=user", _ID)
    if _marketplace_folder().exists():
        with contextlib.suppress(Blocked):  # Claude Code may not list it any more
            await program.output("plugin", "marketplace", "remove", _MARKETPLACE)
        shutil.rmtree(_marketplace_folder(), ignore_errors=True)
    return "Open terminals run it until you enter `/reload-plugins` in them." if was_installed else ""
