"""The parameters of the requests that the app-server sends to its client. Checked against Codex 0.173.0."""

from typing import Any

from pydantic import Field

from runtimes.records import CamelRecord, Json


class RequestParams(CamelRecord):
    cwd: str | None = None
    reason: str | None = None


class CommandApproval(RequestParams):
    command: str | None = None
    kind: str | None = None
    available_decisions: list[str | Json] | None = None
    # A person is shown these two in full, so they stay as they came.
    network_approval_context: Json | None = None
    additional_permissions: Json | None = None


class FileChangeApproval(RequestParams):
    item_id: str
    grant_root: str | None = None


class PermissionsApproval(RequestParams):
    permissions: Json  # shown in full, and sent back unchanged


class QuestionOption(CamelRecord):
    label: str
    description: str = ""


class Question(CamelRecord):
    id: str
    question: str
    options: list[QuestionOption] | None = None
    is_secret: bool = False


class Questions(RequestParams):
    questions: list[Question]


class Elicitation(RequestParams):
    """An MCP server's request. The server chooses the shape of the schema and the metadata."""

    server_name: str
    message: str = ""
    requested_schema: Any = None
    meta: Any = Field(default=None, alias="_meta")


REQUESTS: dict[str, type[RequestParams]] = {
    "item/commandExecution/requestApproval": CommandApproval,
    "item/fileChange/requestApproval": FileChangeApproval,
    "item/permissions/requestApproval": PermissionsApproval,
    "item/tool/requestUserInput": Questions,
    "mcpServer/elicitation/request": Elicitation,
}
