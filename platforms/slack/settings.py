"""Defines the [slack] table of the config, and the names of Slack's secrets."""

from pydantic import BaseModel, ConfigDict

from platforms.settings import HttpsUrl, SlashCommand

BOT_TOKEN = "SLACK_BOT_TOKEN"
APP_TOKEN = "SLACK_APP_TOKEN"


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    api_url: HttpsUrl = "https://slack.com/api/"
    command: SlashCommand = "/agent"
