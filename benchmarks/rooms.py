"""Compares a room that has very large tables with an ordinary one, in Chromium."""

from functools import partial

from benchmarks.harness import add_instant_agents, compare, installed_relay, interleaved, mebibytes, show, timed
from tests.support.browser import open_page

_ANSWERS = 6


async def _seconds_to_open(rig, room):
    """Open the room in a new browser, on a relay that has rendered nothing yet."""
    await rig.service.stop()
    await rig.serve()
    async with open_page(rig.root) as page:

        async def open_and_draw():
            await page.goto(f"{rig.service.url}#/room/{room}")
            await page.get_by_text("Here it is.").nth(_ANSWERS - 1).wait_for()
            await page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

        return await timed(open_and_draw())


async def _measure(rows):
    async with installed_relay() as rig:
        for channel, room in zip(add_instant_agents(rig, 2), ("ordinary", "tables"), strict=True):
            directory = str(rig.project / channel)
            await rig.relay("detach", f"slack:{channel}")
            await rig.relay("attach", f"room:{room}", "--runtime", "instant", "--session", directory)
        service = await rig.serve()

        async def add_a_table(room, length):
            await rig.console.ask(f"table {length}", room)
            await rig.console.texts(room)

        for _ in range(_ANSWERS):
            await add_a_table("ordinary", 10)
        before = mebibytes(service)
        await add_a_table("tables", rows)
        show(f"A table of {rows:,} rows", f"adds {mebibytes(service, 'VmHWM') - before:.1f} MiB at the peak")
        for _ in range(_ANSWERS - 1):
            await add_a_table("tables", rows)
        openings = (partial(_seconds_to_open, rig, room) for room in ("tables", "ordinary"))
        compare(f"Opening a room with {_ANSWERS} such tables", *await interleaved(5, *openings, warm_up=1))


async def tables():
    await _measure(3_500)  # The room shows the beginning, and offers the rest as a file.
    await _measure(1_990)  # This is about the most that the room shows whole, as text.
    await _measure(740)  # This is about the most that the room draws as a table.
