"""Every link in the manual, and every page that the source names, leads somewhere."""

import re
from urllib.parse import unquote, urlsplit

from tests.docs.pages import ROOT, anchors, links

DOCS = sorted((ROOT / "docs").rglob("*.md"))
SOURCE_FOLDERS = ("relay", "platforms", "runtimes", "benchmarks", "deploy", "systemd", "examples", ".ci")


def fault_in(target, page):
    """Return what is wrong with a relative link on this page, or None."""
    path, _, anchor = unquote(target).partition("#")
    file = page.parent / path if path else page
    if not file.exists():
        return "there is no such file"
    if anchor and file.suffix == ".md" and anchor not in anchors(file):
        return "that page has no such heading"
    return None


def source_files():
    files = [ROOT / "Makefile", ROOT / "pyproject.toml"]
    for folder in SOURCE_FOLDERS:
        files += [file for file in (ROOT / folder).rglob("*") if file.is_file() and file.suffix != ".pyc"]
    return files


def test_every_relative_link_resolves():
    broken = []
    for page in [*ROOT.glob("*.md"), *DOCS]:
        for target in links(page):
            if not urlsplit(target).scheme and (fault := fault_in(target, page)):
                broken.append(f"Edit {page.relative_to(ROOT)}: it links to {target}, but {fault}.")
    assert not broken, "\n".join(broken)


def test_every_page_that_the_source_names_exists():
    broken = []
    for file in source_files():
        for target in re.findall(r"(?<![\w/])docs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text(errors="replace")):
            if fault := fault_in(target, ROOT / "README.md"):
                broken.append(f"Edit {file.relative_to(ROOT)}: it names {target}, but {fault}.")
    assert not broken, "\n".join(broken)


def test_the_readme_links_to_every_page():
    linked = {ROOT / urlsplit(target).path for target in links("README.md")}
    missing = [str(page.relative_to(ROOT)) for page in DOCS if page not in linked]
    assert not missing, f"Edit README.md: add {', '.join(missing)} to its tables of pages."


def test_every_file_that_the_contributors_pages_name_exists():
    named = set()
    for page in ("architecture.md", "adding-a-feature.md", "reference/protocol.md"):
        named.update(re.findall(r"`((?:relay|platforms|runtimes|tests)/[\w/.]*)`", (ROOT / "docs" / page).read_text()))
    missing = {path for path in named if not (ROOT / path).exists() and "features/owner/" not in path}
    assert len(named) > 50
    assert not missing
