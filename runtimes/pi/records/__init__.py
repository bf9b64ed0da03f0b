"""Typed records of what pi sends and stores. Each module names the version that it was checked against."""

from runtimes.records import Parser

PARSER = Parser("pi")
