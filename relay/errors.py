class RelayError(Exception):
    """A failure whose text names its cause and the fix, so that it is shown without a traceback."""

    exit_status = 1


class SetUpError(RelayError):
    """The config or the secrets are wrong, so starting again would not help."""


class Conflict(RelayError):
    """The request is well formed, but not as things stand."""


class UsageError(RelayError):
    exit_status = 2
