"""Defines the [matrix] table of the config, and the name of Matrix's secret."""

from pydantic import BaseModel, ConfigDict, Field

from platforms.settings import HttpsUrl

TOKEN = "MATRIX_TOKEN"


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    homeserver: HttpsUrl | None = None
    events_a_second: float = Field(default=0.2, gt=0, allow_inf_nan=False)  # The default is Synapse's.
