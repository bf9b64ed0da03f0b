"""The errors that the loopback Discord answers with."""


class DiscordError(Exception):
    """Its arguments are the status, the code and the words."""


FORBIDDEN = DiscordError(403, 50013, "Missing Permissions")
INVALID_BODY = DiscordError(400, 50035, "Invalid Form Body")
UNKNOWN_MESSAGE = DiscordError(404, 10008, "Unknown Message")
UNKNOWN_WEBHOOK = DiscordError(404, 10015, "Unknown Webhook")
