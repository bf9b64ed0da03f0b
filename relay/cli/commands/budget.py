"""`relay budget` shows, sets and removes a channel's limits on tokens and cost."""

from typing import Annotated, Literal

import typer

from relay.cli import output
from relay.cli.app import ChannelArgument, ConfigOption, JsonOption, app, load, open_store, resolve_channel
from relay.errors import UsageError

_PER = "The budget's period. With `turn`, a turn that reaches it is interrupted.  [default: day]"


@app.command()
def budget(
    channel: ChannelArgument,
    *,
    tokens: Annotated[str | None, typer.Option(metavar="N", help="Allow this many tokens, such as 500k.")] = None,
    dollars: Annotated[str | None, typer.Option(metavar="N", help="Allow this cost, if the agent reports it.")] = None,
    per: Annotated[Literal["turn", "day", "week", "month"] | None, typer.Option(help=_PER)] = None,
    name: Annotated[str, typer.Option(help="Count only this agent's turns.")] = "",
    person: Annotated[str, typer.Option(help="Count only the turns for this person.")] = "",
    off: Annotated[bool, typer.Option("--off", help="Remove the budgets of this channel, agent or person.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Limit what a channel's turns may use. With no amount, show its budgets."""
    from relay.config import addresses
    from relay.hub.core.access import LOCAL_OPERATOR
    from relay.hub.features.budgets import managing, operating

    changes = sum([tokens is not None, dollars is not None, off])
    if changes > 1 or (not changes and (per or name or person)):
        raise UsageError("Give one of --tokens, --dollars and --off.")
    installation = load()
    with open_store(installation) as store:
        found = resolve_channel(installation, store, channel)
        if changes:
            whose = addresses.parse_person(person, addresses.platform_of(found)) if person else ""
            change = operating.Change(
                scope=managing.Scope(channel=found, agent=name.removeprefix("@"), person=whose),
                period=per,
                unit=None if off else "dollars" if tokens is None else "tokens",
                amount=dollars if tokens is None else tokens,
            )
            answer = store.run_now(operating.apply, installation.policy, LOCAL_OPERATOR, change)
        budgets = store.run_now(operating.listed, installation.policy, LOCAL_OPERATOR, found)
    if as_json:
        output.show_json(budgets)
    elif changes:
        output.say(answer)
    else:
        output.say("\n".join(each.description for each in budgets) or "There is no budget. Set one with --tokens.")
