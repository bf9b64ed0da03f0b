"""Work out the rules that put an OpenCode session in each of chat's modes.

The rules are given to one process in its environment, so nothing is stored with the session. They are added to the
agent's own, where the last rule that matches wins.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from runtimes.acp.opencode.records import Agent, Rule
from runtimes.base import Blocked, Cause, OfferedMode, PermissionMode
from runtimes.own_permissions import OwnPermissions, Period

OWN = OwnPermissions("opencode", Period[str])  # the name of the session's agent
PLAN_AGENT = "plan"
_CONFIG = "OPENCODE_CONFIG_CONTENT"
_HARMLESS = ("read", "grep", "glob", "list", "todowrite", "skill", "question", "external_directory")
# A key that the user's config already has would keep its place there, and not come last. These spellings are new to
# it, and OpenCode reads them as "*" and as the tool's plain name.
_EVERY_TOOL, _SUFFIX = "**", " *"
_DESCRIPTIONS = {
    "bash": {"allow": "run commands without asking", "ask": "run commands with approval", "deny": "not run commands"},
    "edit": {"allow": "change files without asking", "ask": "change files with approval", "deny": "not change files"},
}


@dataclass(frozen=True, slots=True)
class Setup:
    """How a session runs in a mode: as this agent, with these rules added to the agent's own."""

    agent: str
    added: dict[str, dict[str, str]]
    offer: OfferedMode


def action_for(tool: str, rules: list[Rule]) -> str:
    """Return what the rules say about any use of a tool. The last rule that matches wins."""
    for rule in reversed(rules):
        if rule.pattern == "*" and rule.permission in (tool, "*"):
            return rule.action
    return "ask"


def describe(rules: list[Rule], agent: str) -> str:
    allowed = "; ".join(words[action_for(tool, rules)] for tool, words in _DESCRIPTIONS.items())
    return f"{allowed} (the agent {agent})"


def setup_in(
    mode: PermissionMode, own: Agent, agents: list[Agent], sessions_rules: list[Rule], restricted: str
) -> Setup | None:
    """Return how the session runs in the mode, or None if it cannot. The default agent is the first of `agents`."""
    if not _can_be_enforced(sessions_rules):
        return None
    agent: Agent | None = own
    if mode is PermissionMode.PLAN:
        is_built_in = own.name in (agents[0].name, PLAN_AGENT)  # another agent may have limits of its own
        agent = next((each for each in agents if each.name == PLAN_AGENT and is_built_in), None)
    elif own.name == PLAN_AGENT and mode is not PermissionMode.READ_ONLY:
        agent = agents[0]
    if not agent:
        return None
    # The plan agent gets the rules of the session's own, so that it is allowed nothing which that one is denied.
    rules_from = own if mode is PermissionMode.PLAN else agent
    added = _rules_in(mode, rules_from.permission)
    rules = _as_rules(added) + sessions_rules
    is_accepting_edits = mode is PermissionMode.ACCEPT_EDITS
    if is_accepting_edits and action_for("edit", rules) != "allow":
        return None
    widens = rules_from.name != own.name or (is_accepting_edits and action_for("edit", own.permission) != "allow")
    return Setup(agent.name, added, OfferedMode(mode, describe(rules, agent.name) + restricted, widens))


def _is_added(rule: Rule) -> bool:
    return rule.permission == _EVERY_TOOL or rule.permission.endswith(_SUFFIX)


def _action_in(mode: PermissionMode, tool: str, rule: Rule) -> str:
    """Return what becomes of one of the agent's rules in the mode. What the user has denied stays denied."""
    if rule.action == "deny" or tool == "task":  # a sub-agent would have rules of its own
        return "deny"
    if mode is PermissionMode.ACCEPT_EDITS and tool == "edit":
        return "allow" if rule.pattern == "*" else rule.action
    if tool in _HARMLESS and not (mode is PermissionMode.ACCEPT_EDITS and tool == "external_directory"):
        return rule.action
    is_denied = mode is PermissionMode.READ_ONLY or (mode is PermissionMode.PLAN and tool == "edit")
    return "deny" if is_denied else "ask"


def _rules_in(mode: PermissionMode, agents_rules: list[Rule]) -> dict[str, dict[str, str]]:
    """Return the rules to add for the mode, in the form of OpenCode's config: an action by tool and by pattern."""
    own = [rule for rule in agents_rules if not _is_added(rule)]
    named = [rule.permission for rule in own if rule.permission != "*"]
    # Names with wildcards come first, so that those of single tools win over them.
    tools = sorted(dict.fromkeys(["*", *named, *_HARMLESS, "bash", "edit", "task"]), key=lambda tool: "*" not in tool)
    added: dict[str, dict[str, str]] = {}
    for tool in tools:
        actions = added[_EVERY_TOOL if tool == "*" else tool + _SUFFIX] = {}
        for rule in own:
            if fnmatchcase(tool, rule.permission):
                actions.pop(rule.pattern, None)
                actions[rule.pattern] = _action_in(mode, tool, rule)
    return added


def _as_rules(added: Mapping[str, Mapping[str, str]]) -> list[Rule]:
    """Return the added rules as a list, under the tools' plain names."""
    rules = []
    for key, actions in added.items():
        tool = "*" if key == _EVERY_TOOL else key.removesuffix(_SUFFIX)
        for pattern, action in actions.items():
            rules.append(Rule.model_validate({"permission": tool, "pattern": pattern, "action": action}))
    return rules


def _can_be_enforced(sessions_rules: list[Rule]) -> bool:
    """Return whether the session's own rules, which come after the added ones, leave a mode in force."""
    return not any(rule.action == "allow" and rule.permission not in _HARMLESS for rule in sessions_rules)


def environment_with(agent: str, added: Mapping[str, Mapping[str, str]], recorded: Mapping[str, str]) -> dict[str, str]:
    """Return the variable that adds the rules to the agent. It keeps whatever else the variable says."""
    try:
        config = json.loads(recorded.get(_CONFIG) or os.environ.get(_CONFIG) or "{}")
        settings = config.setdefault("agent", {}).setdefault(agent, {})
        earlier = settings.get("permission", {})
        settings["permission"] = ({"*": earlier} if isinstance(earlier, str) else earlier) | dict(added)
    except (ValueError, AttributeError, TypeError):
        message = f"The relay cannot add a mode to `{_CONFIG}`, which is not plain JSON. Make it so, or use no mode."
        raise Blocked(Cause.PERMISSIONS, message) from None
    return {_CONFIG: json.dumps(config)}


def are_in_force(added: Mapping[str, Mapping[str, str]], agents_rules: list[Rule]) -> bool:
    """Return whether a running OpenCode has the added rules, and nothing after them that could allow a change."""
    first = next((index for index, rule in enumerate(agents_rules) if _is_added(rule)), len(agents_rules))
    found = [(rule.permission, rule.pattern, rule.action) for rule in agents_rules[first:]]
    expected = [(key, pattern, action) for key, actions in added.items() for pattern, action in actions.items()]
    later_tools = {tool for tool, _, _ in found[len(expected) :]}
    return found[: len(expected)] == expected and later_tools <= {"external_directory"}
