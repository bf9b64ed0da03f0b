"""Defines the [discord] table of the config, and the name of Discord's secret."""

import re

from pydantic import BaseModel, ConfigDict, field_validator

from platforms.settings import HttpsUrl, SlashCommand, WssUrl

TOKEN = "DISCORD_TOKEN"


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    api_url: HttpsUrl = "https://discord.com/api/v10"
    gateway_url: WssUrl = "wss://gateway.discord.gg"
    command: SlashCommand = "/agent"

    @field_validator("command")
    @classmethod
    def _can_be_registered(cls, command: str) -> str:
        if not re.fullmatch(r"/[\w-]{1,32}", command) or command != command.lower():
            raise ValueError("use up to 32 small letters, digits, dashes and underscores")
        return command
