"""Typed records of what Codex sends and stores. Each module names the version that it was checked against."""

from runtimes.records import Parser

PARSER = Parser("Codex")
