"""Checks both sides of each call to the loopback Telegram against aiogram's description of the Bot API."""

import json
from functools import cache

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from tests.support.checkout import CHECKOUT


@cache
def _definitions():
    return json.loads((CHECKOUT / ".services" / "bot-api.json").read_text())["$defs"]


@cache
def _validator(name):
    return Draft202012Validator(_definitions()[name] | {"$defs": _definitions()})


def violations(name, value):
    """`name` is an object's, or a method's followed by `request` or `result`."""
    if name not in _definitions():
        return [f"the Bot API has no {name}"]
    error = best_match(_validator(name).iter_errors(value))
    return [f"{name}, at {error.json_path}: {error.message[-300:]}"] if error else []


def required_in(name):
    return _definitions()[name]["required"]
