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
            help="room:NAME, slack:C0123, 'discord:#name', a channel's link, or a person's id for direct messages."
        ),
    ] = None,
    here: Annotated[
        bool,
        typer.Option("--here", help="The session that this is run from, to the channel last used for its directory."),
    ] = False,
    recap: Annotated[
        bool | None,
        typer.Option(help="Post the session's last two turns.  [default: with --here, in a room or direct messages]"),
    ] = None,
    owner: Annotated[
        str | None, typer.Option(help="The id of the person who controls the agent, such as U0123. A room needs none.")
    ] = None,
    runtime: Annotated[
        str | None,
        typer.Option(help="The kind of agent, such as claude.  [default: codex if it has a match, else any]"),
    ] = None,
    session: Annotated[str | None, typer.Option(help="The session's id, or a unique beginning of it.")] = None,
    last: Annotated[bool, typer.Option("--last", help="The newest session in this directory.")] = False,
    name: Annotated[
        str | None,
        typer.Option(help="What people call it, as @NAME.  [default: the runtime, or a second project's directory]"),
    ] = None,
    mode: Annotated[
        Literal["mention", "dedicated"] | None,
        typer.Option(help="With dedicated, top-level messages need no mention.  [default: mention]"),
    ] = None,
    take_over_idle: Annotated[
        bool | None, typer.Option(help="End an idle Claude Code terminal when a message waits for it.")
    ] = None,
    terminal_options: Annotated[
        str | None, typer.Option(help="For pi, which hides them: the options that its terminal was started with.")
    ] = None,
    replay_existing: Annotated[
        bool, typer.Option("--replay-existing", help="Also run what was written in the channel before now.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Replay without asking.")] = False,
    bridge: Annotated[str | None, typer.Option(help="On the hub: the bridge whose machine has the session.")] = None,
    worker: Annotated[
        str | None, typer.Option(help="With --runtime external: the agent token that works its queue.")
    ] = None,
    api_token: Annotated[
        bool | None, typer.Option(help="Give the agent an API token of its own.  [default: off]")
    ] = None,
    role: Annotated[str, typer.Option(help="Its job, which it and the channel's other agents are told.")] = "",
    default: Annotated[bool, typer.Option("--default", help="Messages that name no agent go to this one.")] = False,
    hand_offs: Annotated[
        bool | None, typer.Option("--handoffs/--no-handoffs", help="Let other agents hand it work.")
    ] = None,
    guard: Annotated[
        bool | None, typer.Option(help="Take turns with other writers in its directory.  [default: on]")
    ] = None,
    per_thread: Annotated[
        Literal["new", "fork"] | None, typer.Option(help="Give each thread a session like this one, or a copy of it.")
    ] = None,
    worktree: Annotated[bool, typer.Option("--worktree", help="And a git worktree of its own.")] = False,
    parallel: Annotated[
        int | None, typer.Option(min=1, max=64, help="How many threads run at once.  [default: 4]")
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
