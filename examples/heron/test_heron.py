import asyncio

import relay_heron

from runtimes.testing import AgentDriver, RuntimeContract


class HeronDriver(AgentDriver):
    def __init__(self, root, model):
        super().__init__(root, model)
        self.env["HERON_URL"] = model.url

    def create_runtime(self):
        return relay_heron.adapter.create(relay_heron.adapter.settings())

    async def start_session(self, prompt):
        file = relay_heron.create_session(self.home / ".heron", relay_heron.Header(cwd=str(self.project)))
        await self.continue_session(file.name, prompt)
        return file.name

    async def continue_session(self, reference, prompt):
        command = [*relay_heron.Settings().command, self.home / ".heron" / reference, prompt]
        process = await asyncio.create_subprocess_exec(*command, cwd=self.project, env=self.env)
        assert await process.wait() == 0


class TestHeron(RuntimeContract):
    driver_class = HeronDriver
