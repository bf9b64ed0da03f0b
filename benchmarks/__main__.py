"""Runs the benchmarks for `make bench [CASES="name ..."]`. docs/reference/performance.md explains the method."""

import asyncio
import sys

from benchmarks import checkpoints, growth, idle, listing, load, rooms, stalls, steps, team, turns

_IN_ORDER = (
    turns.open_session,
    turns.read_only,
    turns.released,
    turns.bridge,
    turns.discord,
    turns.claude,
    turns.follow_up,
    stalls.stalls,
    listing.sessions,
    rooms.tables,
    steps.steps,
    load.burst,
    load.throughput,
    growth.history,
    checkpoints.checkpoint,
    idle.idle,
    idle.start_up,
    growth.tenfold,
    team.bridges,
    load.memory,
)
CASES = {case.__name__: case for case in _IN_ORDER}

if unknown := set(sys.argv[1:]) - set(CASES):
    sys.exit(f"There is no case {', '.join(unknown)}. Choose from: {' '.join(CASES)}")
for name in sys.argv[1:] or CASES:
    asyncio.run(CASES[name]())
