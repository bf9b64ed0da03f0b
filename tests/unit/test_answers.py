"""Which of the things that an agent said between its tool calls make up its answer."""

import pytest

from runtimes.turns import answer_with_commentary

CAUSE, FIX = "The cause is a race. " * 30, "The fix is a lock. " * 30
SUMMARY = "It is all mended now. " * 10


@pytest.mark.parametrize(
    ("commentary", "final", "posted"),
    [
        (["I will run the tests."], "Done.", []),
        ([CAUSE, "Now the tests.", FIX], "Done.", [CAUSE, FIX]),
        ([CAUSE], f"As I explained above. {SUMMARY}", [CAUSE]),
        ([CAUSE], SUMMARY, []),
    ],
)
def test_long_commentary_is_posted_when_the_closing_words_cannot_stand_alone(commentary, final, posted):
    assert answer_with_commentary(commentary, final) == "\n\n".join([*posted, final])
