"""`relay schedule` makes and manages the prompts that run at set times."""

from typing import TYPE_CHECKING, Annotated

import typer

from relay.cli import output
from relay.cli.app import ChannelArgument, ConfigOption, JsonOption, NameOption, app, load, open_store, resolve_channel
from relay.common.text import excerpt, storable

if TYPE_CHECKING:
    from relay.hub.features.schedules.actions import Action

schedule = typer.Typer(no_args_is_help=True, help="Run a prompt at set times.", rich_markup_mode=None)
app.add_typer(schedule, name="schedule")
NumberArgument = Annotated[int, typer.Argument(help="The schedule's number, from `relay schedule list`.")]
_WHEN = "Such as 'in 2h', 'weekdays 9am', 'every 30m' or '0 9 * * 1-5'. It may end with a zone, as Europe/Berlin."


@schedule.command()
def add(
    channel: ChannelArgument,
    text: Annotated[str, typer.Argument(help="What the agent should do.")],
    *,
    when: Annotated[str, typer.Option(help=_WHEN)],
    fresh: Annotated[bool, typer.Option("--fresh", help="Give each run a new conversation.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Post only if there is something to report.")] = False,
    read_only: Annotated[bool, typer.Option("--read-only", help="Let the runs change nothing.")] = False,
    profile: Annotated[str, typer.Option(help="A profile from the config, for the runs' model and effort.")] = "",
    name: NameOption = None,
    config: ConfigOption = None,
) -> None:
    """Add a schedule. Its time is in this machine's zone, unless it names another."""
    from relay.hub.core.access import LOCAL_OPERATOR
    from relay.hub.features.schedules import managing, operating

    new = managing.NewSchedule(
        when=storable(when),
        text=storable(text),
        is_fresh=fresh,
        is_quiet=quiet,
        is_read_only=read_only,
        profile=profile,
    )
    installation = load()
    with open_store(installation) as store:
        found = resolve_channel(installation, store, channel)
        output.say(store.run_now(operating.add, installation.policy, LOCAL_OPERATOR, found, agent=name or "", new=new))
        if not installation.wake_hub(store):
            output.say("The relay is not running, and nothing runs until it is. Start it with `relay serve`.")


@schedule.command("list")
def list_schedules(
    channel: Annotated[str | None, typer.Argument(help="Only this channel's.")] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List the schedules."""
    from relay.hub.features.schedules import operating

    installation = load()
    with open_store(installation) as store:
        found = store.run_now(operating.listed, resolve_channel(installation, store, channel) if channel else None)
    if as_json:
        output.show_json(found)
        return
    for each in found:
        output.say(f"{each.id}. {each.agent} in {each.channel}: {excerpt(each.text, 80)}")
        output.say(f"   {'; '.join([each.when, *each.options])}. {each.state}")
    if not found:
        output.say("There are no schedules. `relay schedule add --help` says how to make one.")


@schedule.command()
def pause(number: NumberArgument, config: ConfigOption = None) -> None:
    """Stop a schedule's runs for now."""
    _act(number, "pause")


@schedule.command()
def resume(number: NumberArgument, config: ConfigOption = None) -> None:
    """Let a paused schedule go on. What was due meanwhile is not made up for."""
    _act(number, "resume")


@schedule.command()
def run(number: NumberArgument, config: ConfigOption = None) -> None:
    """Run a schedule now, once."""
    _act(number, "run")


@schedule.command()
def remove(number: NumberArgument, config: ConfigOption = None) -> None:
    """Remove a schedule."""
    _act(number, "remove")


def _act(number: int, action: "Action") -> None:
    from relay.hub.core.access import LOCAL_OPERATOR
    from relay.hub.features.schedules import operating

    installation = load()
    with open_store(installation) as store:
        answer = store.run_now(operating.act, installation.policy, LOCAL_OPERATOR, number, action, None)
    output.say(answer.replace("`/schedule ", "`relay schedule "))
