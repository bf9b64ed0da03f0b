"""The records of Codex's messages agree with the schema that the installed Codex writes."""

import json
import subprocess

import pytest

from runtimes.codex.records import items, notifications, requests, responses
from tests.support.codex import CODEX

# Each record, with the name of its type in the schema.
TYPES = {
    items.Change: "FileUpdateChange",
    items.CodexTurn: "Turn",
    items.TurnError: "TurnError",
    notifications.MessageDelta: "AgentMessageDeltaNotification",
    notifications.ModelError: "ErrorNotification",
    notifications.PlanStep: "TurnPlanStep",
    notifications.PlanUpdated: "TurnPlanUpdatedNotification",
    notifications.RateLimits: "RateLimitSnapshot",
    notifications.RateLimitWindow: "RateLimitWindow",
    notifications.TokenCounts: "TokenUsageBreakdown",
    notifications.TokenUsage: "ThreadTokenUsage",
    requests.CommandApproval: "CommandExecutionRequestApprovalParams",
    requests.PermissionsApproval: "PermissionsRequestApprovalParams",
    requests.Question: "ToolRequestUserInputQuestion",
    responses.Account: "GetAccountResponse",
    responses.BackgroundCommand: "ThreadBackgroundTerminal",
    responses.ListedModel: "Model",
    responses.QueuedPrompt: "QueuedSubmission",
    responses.QueueDeleted: "ThreadQueueDeleteResponse",
    responses.Skill: "SkillMetadata",
    responses.StatusChanged: "ThreadStatusChangedNotification",
    responses.Thread: "Thread",
    responses.ThreadPage: "ThreadListResponse",
    responses.TurnPage: "TurnsPage",
}


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    """Return every type in the schema, by its name."""
    home = tmp_path_factory.mktemp("codex")
    command = [CODEX, "app-server", "generate-json-schema", "--experimental", "--out", home / "schema"]
    subprocess.run(command, env={"HOME": str(home)}, check=True, capture_output=True)
    types = json.loads((home / "schema" / "codex_app_server_protocol.schemas.json").read_text())["definitions"]
    return types | types["v2"]


def keys_of(record, *, required=False):
    return {field.alias for field in record.model_fields.values() if field.is_required() or not required}


def test_each_field_that_is_read_exists(schema):
    unknown = {name: keys_of(record) - schema[name]["properties"].keys() for record, name in TYPES.items()}
    assert {name: keys for name, keys in unknown.items() if keys} == {}


def test_each_field_that_is_needed_is_always_sent(schema):
    optional = {
        name: keys_of(record, required=True) - set(schema[name].get("required", ())) for record, name in TYPES.items()
    }
    assert {name: keys for name, keys in optional.items() if keys} == {}


def test_each_kind_of_item_exists_and_has_the_fields_that_are_needed(schema):
    kinds = {kind["properties"]["type"]["enum"][0]: kind for kind in schema["ThreadItem"]["oneOf"]}
    missing = {name: keys_of(item, required=True) - set(kinds[name]["required"]) for name, item in items._ITEMS.items()}
    assert {name: keys for name, keys in missing.items() if keys} == {}


def test_each_notification_and_request_that_is_read_exists(schema):
    for name, known in (("ServerNotification", notifications.NOTIFICATIONS), ("ServerRequest", requests.REQUESTS)):
        assert known.keys() <= {kind["properties"]["method"]["enum"][0] for kind in schema[name]["oneOf"]}
