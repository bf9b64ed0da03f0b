"""The drill: many messages to a real agent, while processes are killed and the chat service misbehaves.

It counts from outside, at the loopback model and chat service, and never reads the relay's database.
"""

import argparse
import asyncio
import contextlib
import itertools
import math
import random
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from runtimes.base import mark
from runtimes.testing.steps import Gate, say, shell
from tests.support.chat import LOSE_REQUEST, LOSE_RESPONSE
from tests.support.desks import DESKS
from tests.support.loopback import Link, until
from tests.support.polled import POLLED, server_for
from tests.support.postgres import running_server
from tests.support.processes import running
from tests.support.rig import open_rig
from tests.support.synapse import running_synapse
from tests.support.team import Hub, Laptop

JOB = re.compile(r"job (\d+)\.")
CUT = re.compile(r"Its work may be half done.*cancel(?:@\w+)? (\d+)")
SKIPPED = re.compile(r"(?:Cancelled |Skipped |^)#(\d+)(?:\.| is )")
REPEAT = " (may be a repeat)"
FAULT_CHANCE = 0.02  # of each kind, on each call
MOST_BACKLOG = 25
AGENT_SHARES = {"relay": 0, "both": 0.4, "agent": 1}  # of the kills


@dataclass(frozen=True)
class Score:
    without_outcome: int
    run_twice: int
    doubled_replies: int
    out_of_order: int
    uncertain: int
    failed: int
    processes_left: int = 0
    labelled_repeats: int = 0  # of outcomes, on a service where a lost answer cannot be looked up

    @property
    def clean(self):
        faults = (self.without_outcome, self.run_twice, self.doubled_replies, self.out_of_order, self.processes_left)
        return not any(faults)


def score(written, prompts, posts):
    """`written` gives each job's (channel, thread); `posts` are (channel, thread, label, text), in order."""
    posts, repeats = _without_labelled_repeats(posts)
    ran = [int(job[1]) for prompt in prompts if (job := JOB.search(prompt))]
    answers = [(int(job[1]), post) for post in posts if (job := JOB.fullmatch(post[3].removeprefix("done: ")))]
    uncertain = [post for post in posts if post[3].startswith("The outcome is uncertain")]
    failed = [post for post in posts if post[3].startswith("The turn failed")]
    # A notice does not name its job, but its label names one command in that thread.
    owed = Counter(written) - Counter(
        written[job] for job in {job for job, post in answers if post[:2] == written[job]}
    )
    answered_labels = {post[2] for _, post in answers}
    owed -= Counter(post[:2] for post in {post[:3] for post in uncertain + failed if post[2] not in answered_labels})
    outcomes = [post[2] for post in (*uncertain, *failed, *(post for _, post in answers))]
    return Score(
        without_outcome=owed.total(),
        run_twice=len(ran) - len(set(ran)),
        doubled_replies=max(len(outcomes) - len(set(outcomes)), len(answers) - len(dict(answers))),
        out_of_order=_reversals(ran, written) + _reversals([job for job, _ in answers], written),
        uncertain=len(uncertain),
        failed=len(failed),
        labelled_repeats=sum(post[3].startswith(("done: ", "The outcome is", "The turn failed")) for post in repeats),
    )


def _without_labelled_repeats(posts):
    """Set aside each later copy that says that it may be one. A copy that does not say so counts as doubled.

    Only first lines are compared, since a card ends differently once someone has made a choice on it.
    """
    kept, seen, repeats = [], set(), []
    for channel, thread, label, text in posts:
        post = (channel, thread, label.removesuffix(REPEAT), text)
        beginning = (*post[:3], text.partition("\n")[0])
        (repeats if label.endswith(REPEAT) and beginning in seen else kept).append(post)
        seen.add(beginning)
    return kept, repeats


def _reversals(jobs, written):
    by_channel = defaultdict(list)
    for job in dict.fromkeys(jobs):
        by_channel[written[job][0]].append(job)
    return sum(earlier > later for order in by_channel.values() for earlier, later in itertools.pairwise(order))


class Drill:
    def __init__(self, rig, platform, seed, runtime="codex", victims="both"):
        self.agent_share = AGENT_SHARES[victims]
        rig.install(runtime)
        self.rig, self.chat = rig, rig.use(next(each for each in rig.servers if each.name == platform))
        self.channels = []
        # Apart, so that the schedule is the same for a seed however many calls the relay makes.
        self.schedule, self.faults = random.Random(seed), random.Random(f"faults {seed}")
        self.said, self.done, self.gates = [], Counter(), {}

    def posts(self):
        return [
            (channel, self.chat.thread_of(post), self.chat.label_of(post), self.chat.text_of(post))
            for channel in self.channels
            for post in self.chat.posts(channel)
        ]

    def score(self):
        written = [(said.channel, said.thread) for said in self.said]
        return score(written, self.rig.prompts(), self.posts())

    async def _add_channel(self):
        return self.chat.add_channel()

    async def _say(self, text, **where):
        return self.chat.deliver(self.chat.write(text, **where))

    async def _attach(self):
        for channel in self.channels:
            # With pi and OpenCode, "never arrived" is known only if the session's last prompt came from chat.
            reference = await self.rig.desk.exec(f"{mark('earlier')} hello")
            await self.rig.attach(channel=f"{self.chat.name}:{channel}", reference=reference)

    async def _revive(self):
        if not (self.rig.services and self.rig.service.is_alive):
            await self.rig.serve()

    async def _stop(self):
        await self.rig.service.stop()

    async def run(self, messages, kills):
        self.channels = [await self._add_channel() for _ in range(5)]
        await self._attach()
        self.chat.rates = None  # days of reconnections are squeezed into minutes; 429s come at random instead
        self.chat.nonces = None  # Discord does not say how long it keeps one
        self.chat.random_fault, self.rig.model.override = self._fault, self._model_step
        await self._revive()
        skipping = asyncio.create_task(self._skip_cut_turns())
        for kill in range(1, kills + 1):
            due = messages * kill // kills
            await self._backlog_below(MOST_BACKLOG)
            if kill % 10 == 0 and due - len(self.said) >= 3:
                await self._reorder()
            share = max(due - len(self.said), 0)
            before = self.schedule.randint(share // 2, share)
            await self._send(before)
            await asyncio.sleep(self.schedule.uniform(0, 0.5))
            await self._kill()
            await self._send(share - before)  # perhaps to nobody
            await self._revive()
            self._redeliver()
        await self._backlog_below(1)
        skipping.cancel()
        await self._stop()  # flushes the outbox, and so shows any reply that was about to be doubled
        with contextlib.suppress(AssertionError):  # the score will show it
            await until(lambda: not self._processes(), timeout=10)
        return replace(self.score(), processes_left=len(self._processes()))

    def _processes(self):
        homes = {self.rig.codex.home, *self.rig.root.glob("*/home")}
        return [process for home in homes for process in running(home)]

    async def _skip_cut_turns(self):
        """As a person would, and again if the relay was away. Until then, later messages rightly wait."""
        while True:
            for channel in self.channels:
                texts = [self.chat.text_of(post) for post in self.chat.posts(channel)]
                cut, skipped = ({found[1] for found in map(each.search, texts) if found} for each in (CUT, SKIPPED))
                for number in cut - skipped:
                    await self._say(f"{self.chat.MENTION} /cancel {number}", channel=channel)
            await asyncio.sleep(1)

    async def _backlog_below(self, limit):
        """Wait for as long as the backlog shrinks, since a Telegram group takes only 13 posts a minute.

        If it stops shrinking, the score will show that.
        """
        least, deadline = math.inf, math.inf
        while (backlog := self.score().without_outcome) >= limit and time.monotonic() < deadline:
            if backlog < least:
                least, deadline = backlog, time.monotonic() + 90
            await asyncio.sleep(0.1)

    def _next_message(self, channel):
        """Return the text of the next job, and where to write it."""
        earlier = [said for said in self.said if said.channel == channel]
        thread = self.schedule.choice(earlier) if earlier and self.schedule.random() < 0.3 else None
        text = f"job {len(self.said)}."
        return text if thread else f"{self.chat.MENTION} {text}", {"channel": channel, "thread": thread}

    def _write(self, channel):
        text, where = self._next_message(channel)
        self.said.append(self.chat.write(text, **where))
        return self.said[-1]

    async def _send(self, number):
        for _ in range(number):
            said = self.chat.deliver(self._write(self.schedule.choice(self.channels)))
            chance = self.schedule.random()
            if chance < 0.15:
                self.done["repeated events"] += 1
                self.chat.redeliver(said.envelope)
            elif chance < 0.2 and self.chat.sockets:
                self.done["dropped sockets"] += 1
                self.chat.drop_sockets()
            await asyncio.sleep(self.schedule.uniform(0, 0.1))

    async def _reorder(self):
        """Behind a running turn: an idle agent starts on whichever message comes first, and rightly."""
        channel = self.schedule.choice(self.channels)
        gate = self.gates[len(self.said)] = Gate(say(f"done: job {len(self.said)}."))
        self.chat.deliver(self._write(channel))
        with contextlib.suppress(AssertionError):
            await until(gate.reached.is_set, timeout=60, what="the turn to hold")
            for said in reversed([self._write(channel), self._write(channel)]):
                await self.chat.taken_in(self.chat.deliver(said))
            self.done["reordered pairs"] += 1
        gate.open()

    def _redeliver(self):
        """As Slack does with what was never acknowledged. Some of it never comes again."""
        for said in self.said[-20:]:
            if said.envelope and not said.acked and self.faults.random() < 0.3:
                said.envelope = self.chat.redeliver(said.envelope)

    async def _kill(self):
        if self.schedule.random() < self.agent_share:
            with contextlib.suppress(AssertionError):
                await until(self.rig.service.agents, timeout=5)
            with contextlib.suppress(psutil.NoSuchProcess, IndexError):
                self.faults.choice(self.rig.service.agents()).kill()
                self.done["agent kills"] += 1
                return
            if self.agent_share == 1:
                return
        await self.rig.service.kill()
        self.done["relay kills"] += 1

    def _fault(self, method):
        if method == self.chat.LOG_IN or self.faults.random() > 4 * FAULT_CHANCE:
            return None
        fault = self.faults.choice([429, 500, LOSE_RESPONSE, LOSE_REQUEST])
        self.done[{LOSE_RESPONSE: "lost responses", LOSE_REQUEST: "lost requests"}.get(fault, f"{fault}s")] += 1
        return fault

    def _model_step(self, request):
        job = int(JOB.search(request.prompt)[1])
        if job in self.gates:
            return self.gates[job]
        gate = Gate(shell("true") if request.opens_turn and job % 10 == 0 else say(f"done: job {job}."))
        asyncio.get_running_loop().call_later(self.faults.uniform(0, 0.2), gate.open)
        return gate


class PolledDrill(Drill):
    """For Matrix, Telegram and Tintwire. These never reorder, and repeat only what the relay has not confirmed."""

    async def _add_channel(self):
        return await self.chat.add_channel()

    async def _say(self, text, **where):
        return await self.chat.say(text, **where)

    async def _attach(self):
        await super()._attach()
        self.chat.has_limits = False
        attached_at = time.time()
        await until(lambda: int(time.time()) > attached_at)  # Telegram dates a message in whole seconds.

    async def _send(self, number):
        for _ in range(number):
            text, where = self._next_message(self.schedule.choice(self.channels))
            self.said.append(await self._say(text, **where))
            if self.schedule.random() < 0.05 and self.chat.sockets:
                self.done["dropped sockets"] += 1
                self.chat.drop_sockets()
            await asyncio.sleep(self.schedule.uniform(0, 0.1))

    async def _reorder(self):
        pass

    def _redeliver(self):
        pass


class TeamDrill(Drill):
    """A hub, its standby, PostgreSQL and three bridges."""

    KILLS = ("hub kills", "bridge kills", "database restarts", "cut links", "agent kills", "standby kills")

    def __init__(self, rig, platform, seed, postgres):
        super().__init__(rig, platform, seed)
        rig.configure(database_url=postgres.new_database())
        self.postgres, self.hubs, self.laptops, self.links = postgres, [Hub(rig), Hub(rig, "standby")], [], []
        self._kills, self._database_is_down = [], False

    async def _attach(self):
        hub = self.hubs[0]
        for name in ("ann", "bob", "cho"):
            self.links.append(links := [await Link(each.port).open() for each in self.hubs])
            self.laptops.append(Laptop(self.rig, name, await hub.token(name), *(link.url for link in links)))
        for channel, laptop in zip(self.channels, itertools.cycle(self.laptops)):
            session = ("--runtime", "codex", "--session", await laptop.desk.exec("hello"), "--bridge", laptop.name)
            await hub.relay("attach", f"{self.chat.name}:{channel}", "--owner", self.chat.OWNER, *session)

    async def _revive(self):
        if self._database_is_down:
            await asyncio.to_thread(self.postgres.start)
            self._database_is_down = False
        for link in itertools.chain(*self.links):
            link.mend()
        for machine in (*self.hubs, *self.laptops):
            if not (machine.process and machine.process.is_alive):
                await machine.launch("serve" if machine in self.hubs else "bridge")
        await until(lambda: self._active() and self.chat.sockets, timeout=90)

    def _active(self):
        def is_active(log):
            return log.rfind("] serving") > log.rfind("has lost its lock")

        return [hub for hub in self.hubs if hub.process.is_alive and is_active(hub.process.log)]

    async def _kill(self):
        self._kills = self._kills or self.schedule.sample(self.KILLS, len(self.KILLS))
        kind, at = self._kills.pop(), self.schedule.randrange(len(self.laptops))
        active = (self._active() or self.hubs)[0]
        if kind == "database restarts":
            await asyncio.to_thread(self.postgres.crash)
            self._database_is_down = True
        elif kind == "cut links":
            for link in self.links[at]:
                link.cut()
            await asyncio.sleep(self.schedule.uniform(0, 2))
        elif kind == "agent kills" and (agents := [one for each in self.laptops for one in each.process.agents()]):
            with contextlib.suppress(psutil.NoSuchProcess):
                agents[at % len(agents)].kill()
        else:
            victims = {"hub kills": active, "standby kills": next(hub for hub in self.hubs if hub is not active)}
            kind = kind if kind in victims else "bridge kills"
            await victims.get(kind, self.laptops[at]).process.kill()
        self.done[kind] += 1

    async def _stop(self):
        for machine in (*self.laptops, *sorted(self.hubs, key=self._active().__contains__)):
            await machine.process.stop()
        for link in itertools.chain(*self.links):
            link.close()


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", choices=["slack", "discord", *POLLED], default="slack")
    parser.add_argument("--runtime", choices=list(DESKS), default="codex")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--messages", type=int, default=500)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--victims", choices=list(AGENT_SHARES), help="by default, one run for each")
    parser.add_argument("--team", action="store_true", help=TeamDrill.__doc__)
    options = parser.parse_args()
    if options.team and options.platform in POLLED:
        parser.error("a team's drill runs on Slack or Discord")
    print(", ".join(f"{name} {value}" for name, value in vars(options).items() if value), flush=True)
    runs = ["both"] if options.team else [options.victims] if options.victims else ["relay", "agent"]
    passed = [await run_once(options, victims) for victims in runs]
    return not all(passed)


async def run_once(options, victims):
    print(f"\nKilling: {victims}", flush=True)
    began = time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        running_server() if options.team else contextlib.nullcontext() as postgres,
        running_synapse() if options.platform == "matrix" else contextlib.nullcontext() as synapse,
    ):
        async with contextlib.AsyncExitStack() as stack:
            if options.platform in POLLED:
                server = await stack.enter_async_context(server_for(options.platform, lambda: synapse))
            rig = await stack.enter_async_context(open_rig(Path(folder)))
            if options.platform in POLLED:
                drill = PolledDrill(rig, rig.add(server).name, options.seed, options.runtime, victims)
            elif postgres:
                drill = TeamDrill(rig, options.platform, options.seed, postgres)
            else:
                drill = Drill(rig, options.platform, options.seed, options.runtime, victims)
            result = await drill.run(options.messages, options.kills)
        passed = result.clean and not (victims == "relay" and result.uncertain + result.failed)
        if not passed:
            print(*(service.log for service in rig.services), sep="\n", file=sys.stderr)
        for name, number in (*sorted(drill.done.items()), ("messages", len(drill.said)), *vars(result).items()):
            print(f"{number:6} {name.replace('_', ' ')}")
        print(f"{'passed' if passed else 'FAILED'} in {time.monotonic() - began:.0f} s")
        rig.check_promises()
    return passed


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
