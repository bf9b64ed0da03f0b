"""Defines the errors that are shown to a person as a message, without a traceback."""

# The error codes that go with each HTTP status.
CODES = {
    400: ("malformed",),
    401: ("bad_token",),
    403: ("forbidden",),
    404: ("not_found",),
    405: ("wrong_method",),
    409: ("id_conflict", "conflict", "cursor_ahead", "lease_lost", "not_finished", "would_deadlock"),
    413: ("too_large",),
    422: ("refused",),
    429: ("too_frequent", "inbox_full", "queue_full"),
    503: ("unavailable",),
}


class RelayError(Exception):
    """An expected failure. Its message names the cause and the fix."""

    exit_status = 1
    code = "refused"  # This names the error in an HTTP answer.


class SetUpError(RelayError):
    """The config or the secrets are wrong, so starting again would not help."""


class Conflict(RelayError):
    """The request is well formed, but the present state does not allow it."""

    code = "conflict"


class UsageError(RelayError):
    """The command line or the request is malformed."""

    exit_status = 2
    code = "malformed"


class CallRefused(RelayError):
    """The hub refused a call. Nothing of it was recorded, and making it again will not help."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
