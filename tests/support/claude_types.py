"""Save the declarations of Claude Code's mod API, which it writes beside any mod that it loads from a folder."""

import asyncio
import shutil
import sys
import tempfile
from pathlib import Path

from runtimes.testing.model import Model
from tests.support.desks import Claude, write_json
from tests.support.loopback import until


async def save(target):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        mod = Path(scratch) / "mod"
        write_json(mod / ".claude-plugin" / "plugin.json", {"name": "empty"})
        write_json(mod / "hooks" / "hooks.json", {"modules": ["./register.js"]})
        (mod / "hooks" / "register.js").write_text("export function register() {}")
        async with Model() as model:
            claude = Claude(Path(scratch), model)
            async with claude.holding(await claude.exec("hello"), "echo:", "--plugin-dir", mod):
                await until((mod / "tsconfig.json").exists)
        shutil.copytree(mod / ".claude-plugin" / "types", target)


if __name__ == "__main__":
    asyncio.run(save(sys.argv[1]))
