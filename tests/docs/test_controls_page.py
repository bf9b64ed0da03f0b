"""The tables of controls match the registry."""

from relay.hub.control_kit import Control
from relay.hub.controls import CONTROLS
from tests.docs.pages import assert_same, rows

PAGE = "docs/reference/controls.md"


def test_every_control_is_listed_with_its_arguments():
    documented = [row.cells["Control"].strip("`") for row in rows(PAGE, "Control")]
    assert_same(PAGE, documented, [f"{word} {control.args.help}".strip() for word, control in CONTROLS.items()])


def test_every_control_is_listed_with_its_role():
    roles = {
        word: each.role.value if isinstance(each, Control) else each.audience.name for word, each in CONTROLS.items()
    }
    documented = [f"{row.cells['Control'].strip('`').split()[0]}: {row.cells['Who']}" for row in rows(PAGE, "Control")]
    assert_same(PAGE, documented, [f"{word}: {role}" for word, role in roles.items()])
