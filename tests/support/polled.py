"""Opens the chat services that the relay polls. Unlike Slack and Discord, they deliver in order and lose nothing."""

from tests.support.matrix import Matrix
from tests.support.telegram import Telegram
from tests.support.tintwire import Tintwire

POLLED = ("matrix", "telegram", "tintwire")


def server_for(platform, synapse):
    """`synapse` is a function that returns Synapse's address, so that only Matrix starts one."""
    return Matrix(synapse()) if platform == "matrix" else {"telegram": Telegram, "tintwire": Tintwire}[platform]()
