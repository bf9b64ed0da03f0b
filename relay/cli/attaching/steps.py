"""Carry out `relay attach`, in the hub's database or through a call to the hub, and print the result."""

import asyncio
from dataclasses import replace

from relay.cli import output, prompts
from relay.cli.app import describe_person, open_store
from relay.cli.attaching import session
from relay.cli.attaching.early import EarlyRun
from relay.cli.attaching.options import AttachOptions
from relay.cli.clients import remote_hub
from relay.common.text import count, excerpt
from relay.config import addresses
from relay.errors import RelayError
from relay.hub.admin import attach_defaults, attaching
from relay.hub.bindings import bindings
from relay.hub.core.access import LOCAL_OPERATOR
from relay.hub.inbound import replay
from relay.installation import channel_lookup
from relay.installation.installation import Installation
from relay.protocol.http import Attach, Attached
from relay.store.database import Transaction


def run(installation: Installation, options: AttachOptions) -> None:
    """Attach the session that the options name, and say who can now reach it."""
    is_bridge = bool(installation.hub_addresses)
    options.check_for_machine(is_bridge=is_bridge)
    if options.channel and not is_bridge:
        # A wrong channel or owner is reported before any agent program is started.
        platform, _, _ = installation.parse_channel(options.channel)
        if options.owner or not (options.here or options.bridge):
            addresses.parse_owner(options.owner, platform)
    chosen = session.choose(installation, options)
    early_run = EarlyRun(installation.state.terminals, chosen.info.reference, options)
    if chosen.queued_at and early_run.happened_since(chosen.queued_at):
        output.say("This command already ran when you entered it, so nothing more was done.")
        return
    wanted = Attach(
        runtime=chosen.runtime,
        info=chosen.info,
        channel=options.channel,
        owner=options.owner,
        name=options.name,
        mode=options.mode,
        take_over_idle=options.take_over_idle,
        traits=options.traits,
        here=options.here,
        turns=chosen.last_turns,
        running_turn=chosen.running_turn,
        recap=options.recap,
        default_channel=installation.config.settings.default_channel or "",
    )
    if is_bridge:
        installation.bridge_workspace().check(wanted.info.directory, "")
        attached = remote_hub.call(installation, "attach", wanted, Attached)
    else:
        attached = _attach_on_the_hub(installation, chosen.bridge, wanted, options)
    if chosen.running_turn and not chosen.queued_at:
        early_run.record()
    _report(attached, chosen)


def _attach_on_the_hub(installation: Installation, bridge: str, wanted: Attach, options: AttachOptions) -> Attached:
    written = wanted.channel
    if not written:
        with open_store(installation) as store:
            written = store.run_now(attach_defaults.choose_channel, bridge, wanted)
    lookup = asyncio.run(channel_lookup.find(installation, written, with_history=options.replay_existing))
    policy = installation.policy

    def attach(tx: Transaction, *, dry_run: bool) -> tuple[Attached, list[str]]:
        """Return the result, and a line for each earlier message that was queued."""
        attached = attaching.attach(tx, policy, LOCAL_OPERATOR, bridge, lookup.channel, wanted)
        binding = bindings.by_name(bindings.attached_in(tx, attached.channel), attached.name)
        assert binding
        queued = replay.replay(tx, policy, binding, lookup.earlier, lookup.prefix)
        lines = [f"{command.author}: {excerpt(command.text)}" for command in queued]
        if dry_run:
            tx.rollback()
        return attached, lines

    if options.replay_existing:
        with open_store(installation) as store:
            _, messages = store.run_now(attach, dry_run=True)
        _confirm_replay(messages, ask=not options.yes)
    with open_store(installation, create=True) as store:
        store.platform_clocks[addresses.platform_of(lookup.channel.id)] = lookup.clock
        attached, _ = store.run_now(attach, dry_run=False)
        is_running = installation.wake_hub(store)
    remarks = list(attached.remarks)
    if not is_running:
        remarks.append("The relay is not running: start `relay serve`.")
    people = {describe_person(installation, person): role for person, role in attached.people.items()}
    return replace(attached, people=people, remarks=tuple(remarks))


def _confirm_replay(messages: list[str], *, ask: bool) -> None:
    output.say(f"{count(len(messages), 'earlier message')} would run" + (":" if messages else "."))
    for message in messages:
        output.say(f"  {message}")
    if messages and ask and not prompts.agrees("Run them?"):
        raise RelayError("Nothing was attached. Answer y, or add --yes.")


def _report(attached: Attached, chosen: session.ChosenSession) -> None:
    info = chosen.info
    where = f"{attached.channel_name} ({attached.channel})" if attached.channel_name else attached.channel
    output.say(f"Attached {attached.name} to {where}.")
    output.say(f"  Session:    {info.reference} ({chosen.runtime})")
    output.say(f"  Directory:  {info.directory or 'not known yet'}")
    output.say(f"  It may:     {info.permissions}")
    for person, role in attached.people.items():
        label = f"{role.capitalize()}:"
        output.say(f"  {label:11} {person}")
    output.say("\n".join(filter(None, [info.warning, *attached.remarks])))
