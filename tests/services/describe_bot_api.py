"""Prints the Bot API's methods and objects as one JSON Schema, from aiogram's generated types."""

import datetime
import json
import sys
import types
import typing

import aiogram.methods
import aiogram.types
from pydantic import BaseModel

PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean", datetime.datetime: "integer"}
described = {}


def of_type(kind):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Annotated:
        return of_type(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [of_type(each) for each in arguments]}
    if origin is typing.Literal:
        return {"enum": [getattr(each, "value", each) for each in arguments]}
    if origin is list:
        return {"type": "array", "items": of_type(arguments[0])}
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return of_model(kind)
    return {"type": PLAIN[kind]} if kind in PLAIN else False  # The rest are aiogram's own, and never on the wire.


def of_model(model):
    """Describe an object. A field that is unknown or deprecated is not allowed."""
    if model.__name__ not in described:
        described[model.__name__] = None
        model.model_rebuild()
        fields = {field.alias or name: field for name, field in model.model_fields.items()}
        current = {
            name: field for name, field in fields.items() if not (field.json_schema_extra or {}).get("deprecated")
        }
        described[model.__name__] = {
            "type": "object",
            "properties": {name: of_type(field.annotation) for name, field in current.items()},
            "required": [name for name, field in current.items() if field.is_required()],
            "additionalProperties": False,
        }
    return {"$ref": f"#/$defs/{model.__name__}"}


methods = [each for each in vars(aiogram.methods).values() if isinstance(getattr(each, "__api_method__", None), str)]
for method in methods:
    described[f"{method.__api_method__} request"] = of_model(method)
    described[f"{method.__api_method__} result"] = of_type(method.__returning__)
json.dump({"$defs": described}, sys.stdout)
