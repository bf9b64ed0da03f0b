"""Write a plugin's files into the folder that its agent loads it from."""

import json
from collections.abc import Mapping
from pathlib import Path

from runtimes.base import Blocked, Cause
from runtimes.plugins.address import address_file, write_privately


def shared_files(folder: Path, runtime: str) -> dict[str, str]:
    """Return the two modules that every plugin imports, by file name: the link, and where to find the relay."""
    address = json.dumps(str(address_file(folder, runtime)))
    return {
        "link.js": Path(__file__).with_name("link.js").read_text(),
        "address.js": f"export const ADDRESS_FILE = {address};\n",
    }


def are_current(target: Path, files: Mapping[str, str]) -> bool:
    """Return whether each of these files is under `target`, with this text."""
    try:
        return all((target / name).read_text() == text for name, text in files.items())
    except (OSError, ValueError):
        return False


def write(target: Path, files: Mapping[str, str]) -> None:
    """Write the files under `target`. Those that are current are left alone, since an agent may reload on a change."""
    try:
        for name, text in files.items():
            if not are_current(target, {name: text}):
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                write_privately(target / name, text)
    except OSError as error:
        message = f"The plugin could not be written to {target}: {error.strerror}. Check that folder's permissions."
        raise Blocked(Cause.PROGRAM, message) from None
