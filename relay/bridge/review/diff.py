"""Builds the summary and the patch of a diff. Every file is listed, and the patch has those that it has room for."""

import asyncio
from dataclasses import dataclass, replace

from relay.bridge.review import listing, patches, withholding
from relay.bridge.review.changed_files import ChangedFile, Part
from relay.bridge.workspace import typed_paths
from relay.bridge.workspace.private_places import PrivatePlaces
from relay.common.redact import large, redact_file
from relay.protocol.messages import MAX_FILE_BYTES

# With these two limits the summary fits in one post on any platform.
_MOST_LISTED = 30
_MAX_SUMMARY_CHARS = 1_400
_MAX_PATCH_BYTES = 8 * 2**20
_MAX_SECTION_BYTES = 2**20  # This is one file's share, unless it is the only one.
_MOST_IN_PATCH = 2_000
_MAX_READ_BYTES = 64 * 2**20
_NO_ROOM = "no room in the patch"


@dataclass(frozen=True, slots=True)
class Result:
    summary: str  # This is empty if nothing has changed.
    patch: bytes  # If the summary is cut, this begins with the whole list.
    is_masked: bool = False
    not_in_patch: int = 0  # A narrower diff could show this many more files.


async def of(parts: list[Part], private: PrivatePlaces, typed_path: str = "") -> Result:
    """Return the diff of these parts, or of one file or folder in them, with secrets masked."""
    for part in parts:  # This comes first, since a secret from one file may be in another.
        await withholding.learn_secrets(part)
    if typed_path:
        await asyncio.to_thread(_narrow, parts, typed_path)
    ranked = await asyncio.to_thread(listing.most_telling_first, parts)
    if not (ranked or any(part.only_named for part in parts)):
        return Result("", b"")
    is_one_file = len({part.prefix + file.path for part, file in ranked}) == 1
    section_limit = _MAX_PATCH_BYTES if is_one_file else _MAX_SECTION_BYTES
    chosen = _choose([file for _, file in ranked], section_limit)
    sections: dict[ChangedFile, bytes] = {}
    for part in parts:
        files = [file for file in part.files if file in chosen]
        await withholding.mark(part, files, private)
        sections |= await patches.sections_of(part, [file for file in files if not file.is_withheld])
    unmasked = await asyncio.to_thread(_assemble, parts, ranked, sections, section_limit)
    masked = await large.run(redact_file, unmasked.patch)
    return replace(unmasked, patch=masked, is_masked=masked != unmasked.patch)


def _narrow(parts: list[Part], typed_path: str) -> None:
    """Keep only the files that a path means. A renamed file goes by either name."""
    names = [part.prefix + side.path for part in parts for file in part.files for side in file.sides]
    names += [part.prefix + path for part in parts for path in part.only_named]
    meant = typed_paths.meant_among(parts[0].directory, typed_path, names)
    for part in parts:
        part.files = [file for file in part.files if any(part.prefix + side.path in meant for side in file.sides)]
        part.only_named = {path: why for path, why in part.only_named.items() if part.prefix + path in meant}


def _too_large(file: ChangedFile) -> str:
    mib = file.size / 2**20
    return f"{mib:,.{0 if mib >= 10 else 1}f} MiB, too large for the patch"


def _choose(ranked: list[ChangedFile], section_limit: int) -> set[ChangedFile]:
    """Return the files that are worth reading, and note on each of the others why it is not."""
    chosen: set[ChangedFile] = set()
    to_read = certainly_in_patch = 0
    for file in ranked:
        both_sides = sum(side.size for side in file.sides)
        at_least = both_sides if len(file.sides) == 1 else 0  # A new or a deleted file is in the patch whole.
        if file.size > MAX_FILE_BYTES:
            file.why_not_in_patch = _too_large(file)
        elif file.lines is None:
            file.why_not_in_patch = "binary"
        elif at_least > section_limit:
            file.why_not_in_patch = _too_large(file)
        elif (
            len(chosen) >= _MOST_IN_PATCH
            or to_read + both_sides > _MAX_READ_BYTES
            or certainly_in_patch + at_least > _MAX_PATCH_BYTES
        ):
            file.why_not_in_patch = _NO_ROOM
        else:
            chosen.add(file)
            to_read += both_sides
            certainly_in_patch += at_least
    return chosen


def _leave_out_what_does_not_fit(
    ranked: list[tuple[Part, ChangedFile]], sections: dict[ChangedFile, bytes], section_limit: int, room: int
) -> None:
    for _, file in ranked:
        length = len(sections.get(file, b""))
        if length > min(section_limit, room):
            file.why_not_in_patch = _too_large(file) if length > section_limit else _NO_ROOM
            del sections[file]
        else:
            room -= length


def _how_many_fit(lines: list[str]) -> int:
    """Return how many of the lines the summary has room for."""
    chars = 0
    for number, line in enumerate(lines[:_MOST_LISTED]):
        chars += len(line) + 1
        if chars > _MAX_SUMMARY_CHARS:
            return number
    return min(len(lines), _MOST_LISTED)


def _assemble(
    parts: list[Part], ranked: list[tuple[Part, ChangedFile]], sections: dict[ChangedFile, bytes], section_limit: int
) -> Result:
    in_order = [(part, file) for part in parts for file in part.files]
    list_bytes = sum(len(file.path) + 50 for _, file in ranked) if len(ranked) > _MOST_LISTED else 0
    _leave_out_what_does_not_fit(ranked, sections, section_limit, max(_MAX_PATCH_BYTES - list_bytes, 0))
    named = listing.lines_for_the_named(parts)
    by_file = {file: listing.line_for(part, file) for part, file in in_order}
    heading, lines = listing.heading(parts), [*by_file.values(), *named]
    patch = b"".join(sections.get(file, b"") for _, file in in_order)
    patch = patches.without_risky_headings(patch.replace(b"\0", b""))  # `redact_file` masks nothing if it sees a NUL.
    if _how_many_fit(lines) < len(lines):
        lines = [*(by_file[file] for _, file in ranked), *named]
        # Programs that apply a patch skip what comes before it. The indent keeps a name from looking like its start.
        patch = "\n  ".join([heading, *lines]).encode() + b"\n\n" + patch
        fit = _how_many_fit(lines)
        lines = [*lines[:fit], f"and {len(lines) - fit} more, listed in the file"]
    could_be_shown = [file for file in by_file if file.why_not_in_patch and file.lines and not file.is_withheld]
    not_in_patch = sum(len(file.sides) == 2 or file.size < _MAX_PATCH_BYTES for file in could_be_shown)
    is_as_narrow_as_can_be = section_limit == _MAX_PATCH_BYTES
    return Result(
        summary="\n".join([heading, *lines]),
        patch=patch,
        not_in_patch=0 if is_as_narrow_as_can_be else not_in_patch,
    )
