"""The OpenAPI document."""

import inspect
from functools import cache
from typing import Any

from pydantic.json_schema import models_json_schema

from relay.api.base import KEY_HEADER, KEY_PATTERN, OPERATIONS, Error, Operation
from relay.api.messages import FileData, UploadFile
from relay.common.urls import API_PREFIX
from relay.errors import CODES

_REFERENCE = "#/components/schemas/{model}"
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_KEY = {
    "name": KEY_HEADER,
    "in": "header",
    "required": True,
    "description": "The same key and content give the first result again. Other content gives id_conflict.",
    "schema": {"type": "string", "pattern": KEY_PATTERN},
}


def _json(model: str) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": _REFERENCE.format(model=model)}}}


def _describe(kind: type[Operation[Any]], schemas: dict[str, Any]) -> dict[str, Any]:
    """What is not in its body is taken out of its schema."""
    schema, parameters = schemas[kind.__name__], [_KEY] * kind.is_change()
    has_json_body = kind.is_change() and kind is not UploadFile
    for name in list(schema["properties"]):
        if (is_in_path := f"{{{name}}}" in kind.path) or not (has_json_body or name == "data"):
            field, is_required = schema["properties"].pop(name), name in schema.get("required", ())
            field = field.get("anyOf", [field])[0]  # a query has no null
            parameters.append(
                {"name": name, "in": "path" if is_in_path else "query", "required": is_required, "schema": field}
            )
    schema["required"] = [name for name in schema.get("required", ()) if name in schema["properties"]]
    result = {"description": "Done.", "content": _BYTES if kind.gives is FileData else _json(kind.gives.__name__)}
    refusals = {str(status): {"$ref": f"#/components/responses/{status}"} for status in CODES}
    described: dict[str, Any] = {
        "operationId": kind.operation,
        "summary": inspect.getdoc(kind),
        "parameters": parameters,
    }
    if kind is UploadFile:
        described["requestBody"] = {"required": True, "content": _BYTES}
    elif has_json_body:
        described["requestBody"] = {"required": bool(schema["required"]), "content": _json(kind.__name__)}
    if not has_json_body:
        del schemas[kind.__name__]
    return described | {"responses": {"200": result} | refusals}


@cache
def document() -> dict[str, Any]:
    kinds = OPERATIONS.values()
    models: list[Any] = [(kind, "validation") for kind in kinds]
    models += [
        (result, "serialization") for result in (Error, *(kind.gives for kind in kinds)) if result is not FileData
    ]
    schemas = models_json_schema(models, ref_template=_REFERENCE)[1]["$defs"]
    paths: dict[str, dict[str, Any]] = {}
    for kind in kinds:
        paths.setdefault(API_PREFIX + kind.path, {})[kind.method.lower()] = _describe(kind, schemas)
    refusals: dict[str, Any] = {
        str(status): {"description": f"Nothing was changed. Codes: {', '.join(codes)}.", "content": _json("Error")}
        for status, codes in CODES.items()
    }
    refusals["429"]["headers"] = {"Retry-After": {"schema": {"type": "integer"}}}
    refusals["503"]["description"] = "It may not have been recorded. Call again with the same key. Code: unavailable."
    bearer = {"token": {"type": "http", "scheme": "bearer", "description": "An agent token."}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Agent Relay", "version": "1"},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas, "responses": refusals, "securitySchemes": bearer},
    }
