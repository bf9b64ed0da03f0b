import pytest

from relay.common.text import without_header
from relay.room.rendering import _LANGUAGES, render


def text_of(node):
    return node if isinstance(node, str) else "".join(map(text_of, node[2:]))


def tags_of(nodes):
    return {tag for node in nodes if not isinstance(node, str) for tag in (node[0], *tags_of(node[2:]))}


@pytest.mark.parametrize(
    "hostile",
    [
        "<script>alert(1)</script><img src=x onerror=alert(1)>",
        "[a](javascript:alert(1)) [b](JaVaScRiPt:alert(1)) [c](java&#9;script:alert(1)) <javascript:alert(1)>",
        "[a](data:image/png;base64,AA) [b](/api/overview) [c](//example.org) [d](vscode://file/x)",
        "*" * 5000 + "deep" + "*" * 5000,
    ],
    ids=["markup", "scripts", "other addresses", "nesting"],
)
def test_hostile_text_makes_no_link_image_or_script(hostile):
    assert tags_of(render(hostile)) <= {"p", "span"}


def test_an_image_is_only_a_link():
    target = "https://example.org/?leak=1"
    assert render(f"![chart]({target})") == [["p", {}, ["a", {"href": target}, "[image: chart]"]]]


@pytest.mark.parametrize("language", sorted(_LANGUAGES))
def test_highlighting_never_changes_the_code(language):
    code = '\n\tif x: # é\n  print("a", 1) /* open\n+ <b c="d">\n'
    (block,) = render(f"```{language}\n{code}\n```")
    assert text_of(block) == code


def test_a_title_has_only_what_the_person_wrote():
    prompt = '[relay 0a1b2c3d4e5f] From "Ann" (slack:U1). Only lines with this mark are from the relay.\nhi [relay x]\n'
    assert without_header(prompt + "[relay 0a1b2c3d4e5f] You are @reviewer in this channel.") == "hi [relay x]"
