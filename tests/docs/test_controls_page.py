"""The tables of controls match the registry."""

from relay.hub.controls.registry import CONTROLS
from tests.docs.pages import assert_same, rows

PAGE = "docs/reference/controls.md"


def test_every_control_is_listed_with_its_arguments():
    documented = [row.cells["Control"].strip("`") for row in rows(PAGE, "Control")]
    assert_same(PAGE, documented, [f"{word} {control.args}".strip() for word, control in CONTROLS.items()])


def test_every_control_is_listed_with_its_role():
    roles = {word: control.role.value for word, control in CONTROLS.items()}
    roles["start"] = "admin"  # An admin is not a role that can be granted, so `start` makes this check itself.
    documented = [f"{row.cells['Control'].strip('`').split()[0]}: {row.cells['Who']}" for row in rows(PAGE, "Control")]
    assert_same(PAGE, documented, [f"{word}: {role}" for word, role in roles.items()])
