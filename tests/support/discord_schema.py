"""Checks both sides of each call against Discord's OpenAPI document, if DISCORD_OPENAPI names a copy of it."""

import json
import os
import re
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

_DOCUMENT = os.environ.get("DISCORD_OPENAPI")


@cache
def _document():
    return json.loads(Path(_DOCUMENT).read_text())


def _shape(path):
    return re.sub(r"{\w+}", "{}", path)


def _errors(holder, value):
    schema = holder["content"]["application/json"]["schema"] | {"components": _document()["components"]}
    error = best_match(Draft202012Validator(schema).iter_errors(value))
    return [f"{error.json_path}: {error.message[-300:]}"] if error else []


def violations(verb, path, query, body, status, answer):
    if not _DOCUMENT:
        return []
    paths = {_shape(name): operations for name, operations in _document()["paths"].items()}
    if not (operation := paths.get(_shape(path), {}).get(verb.lower())):
        return [f"Discord has no {verb} {path}"]
    known = {parameter["name"] for parameter in operation.get("parameters", ())}
    found = [f"it takes no {name}" for name in query if name not in known]
    found += _errors(operation["requestBody"], body) if body else []
    if answer is not None and status < 300:
        found += _errors(next(each for each in operation["responses"].values() if "content" in each), answer)
    return [f"{verb} {path}: {each}" for each in found]
