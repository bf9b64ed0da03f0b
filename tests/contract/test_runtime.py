"""The contract tests of `runtimes.testing`, run on every built-in adapter and its real program."""

import time

import pytest

from runtimes.base import Blocked, Cause
from runtimes.testing import CatalogueContract, FullSessionContract, RuntimeContract, TerminalContract
from tests.contract.runtime_bench import RUNTIMES, open_bench


class TestRuntime(RuntimeContract, FullSessionContract, CatalogueContract, TerminalContract):
    @pytest.fixture(params=RUNTIMES)
    async def bench(self, request, tmp_path, monkeypatch):
        async with open_bench(request.param, tmp_path, monkeypatch) as bench:
            yield bench

    @pytest.mark.parametrize("bench", ["codex"], indirect=True)
    async def test_codex_reports_a_retry_while_the_provider_is_unavailable(self, bench):
        bench.driver.retried_statuses = (503,)
        await self.test_a_retry_is_reported_while_it_goes_on(bench, 503, Cause.PROVIDER)

    async def test_a_program_that_does_not_work_is_named_with_the_cause(self, bench):
        program, working = bench.desk.home / "program", bench.runtime
        for script, cause in (
            (None, "was not found"),
            ("echo 'no licence here' >&2; exit 3", "exit status 3: no licence here"),
            ("echo '<html>'", "<html>"),
            ("yes gibberish", "gibberish"),
        ):
            if script:
                program.write_text(f"#!/bin/sh\n{script}\n")
                program.chmod(0o755)
            bench.use_command(program)
            for call in (
                lambda: bench.runtime.validate(bench.reference),
                bench.open,
                lambda: bench.runtime.new(bench.reference, time.time(), str(bench.desk.project)),
            ):
                with pytest.raises(Blocked, match=cause) as blocked:
                    await call()
                assert blocked.value.problem.cause is Cause.PROGRAM
                assert f"[runtimes.{bench.desk.name}]" in str(blocked.value)
        assert len(await working.list_sessions()) == 1
        assert bench.running() == []
