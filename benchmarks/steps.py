"""Shows where one message's time goes. Tracing costs a little, so the published ratios come from `turns`."""

import itertools
import shlex
import statistics
import sys
import time
from collections import defaultdict
from functools import partial

from benchmarks import traced
from benchmarks.harness import installed_relay, interleaved, show
from benchmarks.turns import READING, with_a_released_codex, with_an_open_codex


async def _steps_of(case, set_up):
    async with installed_relay() as rig:
        noted, rig.program, spans = rig.root / "steps", rig.root / "traced", []
        command = shlex.join([sys.executable, "-P", traced.__file__, str(noted)])
        rig.program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        rig.program.chmod(0o700)
        async with set_up(rig) as (relayed, bare):

            async def relayed_and_recorded():
                began = time.perf_counter()
                seconds = await relayed()
                spans.append((began, began + seconds))
                return seconds

            totals, floors = await interleaved(40, relayed_and_recorded, bare)
        steps = sorted((float(at), step) for at, step in (row.split(" ", 1) for row in noted.read_text().splitlines()))
    times = defaultdict(list)
    for began, ended in spans[-len(totals) :]:
        way = [(began, ""), *(each for each in steps if began < each[0] < ended), (ended, "Post")]
        for (before, _), (after, step) in itertools.pairwise(way):
            times[step].append(after - before)
    medians = times | {"In all": totals, "Bare client": floors}
    show(case, "; ".join(f"{step} {statistics.median(each) * 1000:.1f}" for step, each in medians.items()))


async def steps():
    await _steps_of("Milliseconds, read-only", partial(with_an_open_codex, options=READING))
    await _steps_of("Milliseconds, session open", with_an_open_codex)
    await _steps_of("Milliseconds, session released", with_a_released_codex)
