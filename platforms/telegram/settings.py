"""Defines the [telegram] table of the config, and the name of Telegram's secret."""

from pydantic import BaseModel, ConfigDict

from platforms.settings import HttpsUrl

TOKEN = "TELEGRAM_TOKEN"


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    api_url: HttpsUrl = "https://api.telegram.org"
