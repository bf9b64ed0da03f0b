"""Defines the [tintwire] table of the config, and the name of Tintwire's secret."""

from pydantic import BaseModel, ConfigDict, Field

from platforms.settings import HttpsUrl

TOKEN = "TINTWIRE_AGENT_TOKEN"


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    url: HttpsUrl | None = None
    name: str = Field(default="relay", pattern=r"^[a-z0-9][a-z0-9_-]{0,31}$")  # No tool tells an agent its own name.
