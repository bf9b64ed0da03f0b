"""The [slack] table, and the names of Slack's secrets."""

import ipaddress
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, field_validator

BOT_TOKEN, APP_TOKEN = "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    api_url: str = "https://slack.com/api/"
    command: str = "/agent"

    @field_validator("api_url")
    @classmethod
    def _keeps_tokens_private(cls, url: str) -> str:
        parts = urlsplit(url)
        if not (parts.hostname and (parts.scheme == "https" or (parts.scheme == "http" and is_loopback(url)))):
            raise ValueError("use an https:// address; plain HTTP goes only to loopback")
        return url

    @field_validator("command")
    @classmethod
    def _is_one_word(cls, command: str) -> str:
        if len(command.removeprefix("/").split()) != 1:
            raise ValueError('use one word, such as "/agent"')
        return "/" + command.removeprefix("/")
