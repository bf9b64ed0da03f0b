"""Declare `relay attach` and its options. The steps are in `relay.cli.attaching`."""

from typing import Annotated, Literal

import typer

from relay.cli.app import ConfigOption, HubOption, app, load
from relay.errors import UsageError


@app.command()
def attach(
    channel: Annotated[
        str | None,
        typer.Argument(
            help="The channel: room:NAME, slack:C0123, 'discord:#name', a link, or a person's id for direct messages."
        ),
    ] = None,
    here: Annotated[
        bool,
        typer.Option(
            "--here",
            help="Attach the session that runs this command. The channel defaults to its directory's last one.",
        ),
    ] = False,
    recap: Annotated[
        bool | None,
        typer.Option(
            help="Post the session's last two turns.  [default: on with --here, in rooms and direct messages]"
        ),
    ] = None,
    owner: Annotated[
        str | None, typer.Option(help="The id of the person who controls the agent, such as U0123. A room needs none.")
    ] = None,
    runtime: Annotated[
        str | None,
        typer.Option(help="The kind of agent, such as claude.  [default: codex if it has a match, else any]"),
    ] = None,
    session: Annotated[str | None, typer.Option(help="The session's id, or a unique prefix of it.")] = None,
    last: Annotated[bool, typer.Option("--last", help="Attach the newest session in this directory.")] = False,
    name: Annotated[
        str | None,
        typer.Option(help="The agent's name, for @NAME.  [default: the runtime, or a second project's directory]"),
    ] = None,
    mode: Annotated[
        Literal["mention", "dedicated"] | None,
        typer.Option(help="In dedicated mode, top-level messages need no mention.  [default: mention]"),
    ] = None,
    take_over_idle: Annotated[
        bool | None, typer.Option(help="End an idle Claude Code terminal when a message waits for it.")
    ] = None,
    terminal_options: Annotated[
        str | None, typer.Option(help="The options that pi's terminal was started with. The relay cannot read them.")
    ] = None,
    replay_existing: Annotated[
        bool, typer.Option("--replay-existing", help="Also run the messages that are already in the channel.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Replay without asking.")] = False,
    bridge: Annotated[
        str | None, typer.Option(help="The bridge whose machine has the session. Use this on the hub.")
    ] = None,
    worker: Annotated[
        str | None, typer.Option(help="With --runtime external: the agent token that claims its messages.")
    ] = None,
    api_token: Annotated[
        bool | None, typer.Option(help="Give the agent an API token of its own.  [default: off]")
    ] = None,
    role: Annotated[
        str, typer.Option(help="Describe the agent's job. It and the channel's other agents are told this.")
    ] = "",
    default: Annotated[bool, typer.Option("--default", help="Send messages that name no agent to this one.")] = False,
    hand_offs: Annotated[
        bool | None,
        typer.Option("--handoffs/--no-handoffs", help="Let the channel's other agents hand work to this one."),
    ] = None,
    guard: Annotated[
        bool | None, typer.Option(help="Wait while another agent writes in the same directory.  [default: on]")
    ] = None,
    per_thread: Annotated[
        Literal["new", "fork"] | None,
        typer.Option(help="Give each thread its own session: a new one, or a fork of this one."),
    ] = None,
    worktree: Annotated[
        bool, typer.Option("--worktree", help="With --per-thread: give each thread a git worktree.")
    ] = False,
    parallel: Annotated[
        int | None, typer.Option(min=1, max=64, help="With --per-thread: how many threads run at once.  [default: 4]")
    ] = None,
    hub: HubOption = None,
    config: ConfigOption = None,
) -> None:
    """Attach an existing session to a channel, so that people can prompt it there."""
    from relay.cli.attaching import steps
    from relay.cli.attaching.options import AttachOptions
    from relay.protocol.http import Traits
    from relay.protocol.messages import LOCAL_BRIDGE

    traits = Traits(
        role=role,
        default=default,
        hand_offs=hand_offs,
        guard=guard,
        per_thread=per_thread,
        worktree=worktree,
        parallel=parallel or Traits().parallel,
        token=api_token,
    )
    options = AttachOptions(
        channel=channel or "",
        owner=owner or "",
        name=name or "",
        runtime=runtime,
        session=session.strip() if session else None,
        last=last,
        here=here,
        bridge=None if bridge == LOCAL_BRIDGE else bridge,
        worker=worker,
        mode=mode,
        recap=recap,
        take_over_idle=take_over_idle,
        terminal_options=terminal_options,
        replay_existing=replay_existing,
        yes=yes,
        traits=traits,
    )
    options.check()
    if (worktree or parallel) and not per_thread:
        raise UsageError("--worktree and --parallel go with --per-thread new or --per-thread fork.")
    steps.run(load(), options)
