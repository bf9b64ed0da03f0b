"""The limit on a recording, and the error for one that gives no words."""

from relay.errors import RelayError

LONGEST_SECONDS = 302  # A client that stops at five minutes records a little more.
TOO_LONG = f"it is longer than the limit of {LONGEST_SECONDS // 60} minutes"
DAMAGED = "it is damaged, or is not a recording"


class NotHeard(RelayError):
    """A recording gave no words. The text is a clause that says why."""
