"""Builds the OpenAPI document from the operations' classes."""

import inspect
from functools import cache
from typing import Any

from pydantic.json_schema import models_json_schema

from relay.api.base import KEY_HEADER, KEY_PATTERN, OPERATIONS, Error, Operation
from relay.api.messages import FileData, UploadFile
from relay.common.urls import API_PREFIX
from relay.errors import CODES

_REFERENCE = "#/components/schemas/{model}"
_BYTES_CONTENT = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_KEY_PARAMETER = {
    "name": KEY_HEADER,
    "in": "header",
    "required": True,
    "description": "The same key and content give the first result again. Other content gives id_conflict.",
    "schema": {"type": "string", "pattern": KEY_PATTERN},
}


def _json_content(model: str) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": _REFERENCE.format(model=model)}}}


def _has_json_body(kind: type[Operation[Any]]) -> bool:
    return kind.is_change() and kind is not UploadFile


def _take_parameters(kind: type[Operation[Any]], schema: dict[str, Any]) -> list[dict[str, Any]]:
    """Remove the fields that go in the path or the query from an operation's schema, and return them as parameters."""
    required = schema.get("required", ())
    parameters: list[dict[str, Any]] = []
    for name in list(schema["properties"]):
        is_in_path = f"{{{name}}}" in kind.path
        is_in_body = not is_in_path and (_has_json_body(kind) or name == "data")
        if is_in_body:
            continue
        field = schema["properties"].pop(name)
        field = field.get("anyOf", [field])[0]  # A query cannot express null.
        location = "path" if is_in_path else "query"
        parameters.append({"name": name, "in": location, "required": name in required, "schema": field})
    schema["required"] = [name for name in required if name in schema["properties"]]
    return parameters


def _describe(kind: type[Operation[Any]], schemas: dict[str, Any]) -> dict[str, Any]:
    """Return an operation's entry in the document. Its schema in `schemas` is cut down to its JSON body, or removed."""
    schema = schemas[kind.__name__]
    parameters = _take_parameters(kind, schema)
    if kind.is_change():
        parameters.insert(0, _KEY_PARAMETER)
    entry: dict[str, Any] = {"operationId": kind.operation, "summary": inspect.getdoc(kind), "parameters": parameters}
    if _has_json_body(kind):
        entry["requestBody"] = {"required": bool(schema["required"]), "content": _json_content(kind.__name__)}
    else:
        del schemas[kind.__name__]
    if kind is UploadFile:
        entry["requestBody"] = {"required": True, "content": _BYTES_CONTENT}
    content = _BYTES_CONTENT if kind.gives is FileData else _json_content(kind.gives.__name__)
    refusals = {str(status): {"$ref": f"#/components/responses/{status}"} for status in CODES}
    entry["responses"] = {"200": {"description": "Done.", "content": content}, **refusals}
    return entry


@cache
def document() -> dict[str, Any]:
    """Return the OpenAPI document, ready to be sent as JSON."""
    kinds = OPERATIONS.values()
    models: list[Any] = [(kind, "validation") for kind in kinds]
    results = [Error, *(kind.gives for kind in kinds)]
    models += [(result, "serialization") for result in results if result is not FileData]
    schemas = models_json_schema(models, ref_template=_REFERENCE)[1]["$defs"]
    paths: dict[str, dict[str, Any]] = {}
    for kind in kinds:
        paths.setdefault(API_PREFIX + kind.path, {})[kind.method.lower()] = _describe(kind, schemas)
    refusals: dict[str, Any] = {
        str(status): {
            "description": f"Nothing was changed. Codes: {', '.join(codes)}.",
            "content": _json_content("Error"),
        }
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
