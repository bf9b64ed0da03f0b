"""Typed records of what Claude Code sends and stores. Each module names the version that it was checked against."""

from runtimes.records import Parser

PARSER = Parser("Claude Code")
