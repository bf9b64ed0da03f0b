"""A runtime that answers at once. The product loads it by entry point, as it would a third party's."""

from pydantic import BaseModel

from runtimes.base import Abilities, Finished, RuntimeAdapter, SessionInfo


class Session:
    def __init__(self, info):
        self.info = info

    async def usable(self):
        return True

    async def ready(self):
        pass

    async def turn(self, prompt, tag, emit, interrupt):
        """Answer `answer N` with N characters of Markdown, `table N` with N rows, and anything else with "Done."."""
        text = prompt.partition("\n")[2]
        if text.startswith("table "):
            rows = "".join(f"| {number} | pen | 4.5 | ok |\n" for number in range(int(text.split()[1])))
            return Finished("completed", f"Here it is.\n\n| Id | Name | Price | State |\n|---|---|---|---|\n{rows}")
        if not text.startswith("answer "):
            return Finished("completed", "Done.")
        line = "- A line of `code`, with **fifty** signs in it.\n\n\n"
        return Finished("completed", line * (int(text.split()[1]) // len(line)))

    async def has_background_work(self):
        return False

    async def release(self):
        pass


class Runtime:
    """A session's reference is its directory."""

    def __init__(self, settings=None):
        self.abilities = Abilities(shares_process=True)

    def check_installed(self):
        pass

    async def list_sessions(self):
        return []

    async def validate(self, reference):
        return SessionInfo(reference, reference, "anything")

    async def open(self, reference, check_directory, environment=None):
        check_directory(reference)
        return Session(await self.validate(reference))

    async def close(self):
        pass


class Settings(BaseModel):
    pass


adapter = RuntimeAdapter(Settings, Runtime)
