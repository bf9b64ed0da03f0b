"""The file ClientRequest.json, which `app-server generate-json-schema` writes. Checked against Codex 0.173.0."""

from runtimes.records import CamelRecord, Record


class MethodNames(Record):
    enum: list[str]


class RequestProperties(Record):
    method: MethodNames


class RequestSchema(Record):
    properties: RequestProperties


class ClientRequests(CamelRecord):
    """The JSON Schema of every call that a client can make."""

    one_of: list[RequestSchema]
