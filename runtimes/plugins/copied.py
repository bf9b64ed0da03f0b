"""Install a plugin that is just a folder of JavaScript files, for an agent that runs in Node or Bun."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from runtimes.base import Blocked, Cause, PluginStatus
from runtimes.plugins import files


@dataclass(frozen=True, slots=True)
class CopiedPlugin:
    """The files in `source`, to be installed in `target` together with the modules that plugins share."""

    runtime: str
    source: Path
    target: Path

    def _files(self, folder: Path) -> dict[str, str]:
        sources = [Path(__file__).with_name("node.js"), *sorted(self.source.glob("*.js"))]
        return files.shared_files(folder, self.runtime) | {file.name: file.read_text() for file in sources}

    def write(self, folder: Path) -> None:
        files.write(self.target, self._files(folder))

    def remove(self) -> None:
        try:
            shutil.rmtree(self.target)
        except FileNotFoundError:
            return
        except OSError as error:
            raise Blocked(Cause.PROGRAM, f"{self.target} could not be removed ({error}). Delete it by hand.") from None

    def status(self, folder: Path) -> PluginStatus:
        if not self.target.exists():
            return PluginStatus(is_installed=False)
        if files.are_current(self.target, self._files(folder)):
            return PluginStatus(is_installed=True)
        problem = f"It is from another relay, or another version. Run `relay plugin install {self.runtime}`."
        return PluginStatus(is_installed=True, problem=problem)
