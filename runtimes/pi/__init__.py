"""The adapter for pi, through its RPC mode."""

from runtimes.base import RuntimeAdapter
from runtimes.pi.runtime import PiRuntime
from runtimes.program import settings_for

adapter = RuntimeAdapter(settings_for("pi"), lambda settings: PiRuntime(settings.command), reports_cost=True)
