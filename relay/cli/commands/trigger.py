"""`relay trigger` makes and manages the webhooks that start a turn."""

from typing import TYPE_CHECKING, Annotated

import typer

from relay.cli import output
from relay.cli.app import ChannelArgument, ConfigOption, JsonOption, NameOption, app, load, open_store, resolve_channel
from relay.common.text import storable

if TYPE_CHECKING:
    from relay.hub.features.triggers.managing import Action
    from relay.hub.features.triggers.operating import Webhook
    from relay.installation.installation import Installation

trigger = typer.Typer(no_args_is_help=True, help="Run an instruction when a webhook is called.", rich_markup_mode=None)
app.add_typer(trigger, name="trigger")
TriggerArgument = Annotated[str, typer.Argument(metavar="TRIGGER", help="The trigger's name, such as ci.")]
_WHERE = "Run only if the JSON body meets this, such as workflow_run.conclusion=failure. It may be repeated."


@trigger.command()
def add(
    channel: ChannelArgument,
    trigger_name: TriggerArgument,
    instruction: Annotated[str, typer.Argument(help="What the agent should do. No delivery can change it.")],
    *,
    event: Annotated[list[str] | None, typer.Option(help="Run only for this event. It may be repeated.")] = None,
    where: Annotated[list[str] | None, typer.Option(metavar="FIELD=VALUE", help=_WHERE)] = None,
    write: Annotated[bool, typer.Option("--write", help="Let its turns write. They are read-only otherwise.")] = False,
    name: NameOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Add a trigger, and print its address and its secret."""
    from relay.hub.features.triggers import managing, operating

    new = managing.NewTrigger(
        name=trigger_name,
        instruction=storable(instruction),
        events=event or (),
        conditions=where or (),
        may_write=write,
    )
    installation = load()
    with open_store(installation) as store:
        found = resolve_channel(installation, store, channel)
        webhook = store.run_now(operating.add, installation.policy, found, name, new)
    _show(installation, webhook, as_json)


@trigger.command()
def show(
    channel: ChannelArgument,
    trigger_name: TriggerArgument,
    rotate: Annotated[bool, typer.Option("--rotate", help="Make a new secret. The old one stops working.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Print a trigger's address and its secret."""
    from relay.hub.features.triggers import operating

    installation = load()
    with open_store(installation) as store:
        found = resolve_channel(installation, store, channel)
        webhook = store.run_now(operating.show, found, trigger_name, rotate=rotate)
    _show(installation, webhook, as_json)


def _show(installation: "Installation", webhook: "Webhook", as_json: bool) -> None:
    settings = installation.config.settings.web
    is_known = settings.public_url or settings.port or installation.state.is_served()
    address = (installation.page_access.origin() if is_known else "") + webhook.path
    if as_json:
        output.show_json({"address": address, "secret": webhook.secret})
        return
    output.say(webhook.description)
    print(f"\n  Address: {address}\n  Secret:  {webhook.secret}\n")
    output.say("Give both to GitHub or GitLab, or send the secret as `Authorization: Bearer SECRET`.")
    if not settings.public_url:
        output.say("Another machine needs a way to reach this one: set `web.public_url` once the relay has an address.")


@trigger.command("list")
def list_triggers(
    channel: Annotated[str | None, typer.Argument(help="Only this channel's.")] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List the triggers, without their secrets."""
    from relay.hub.features.triggers import operating

    installation = load()
    with open_store(installation) as store:
        found = store.run_now(operating.listed, resolve_channel(installation, store, channel) if channel else None)
    if as_json:
        output.show_json(found)
        return
    lines = [f"{each.channel} {each.description}" for each in found]
    output.say("\n".join(lines) or "There are no triggers. `relay trigger add --help` says how to make one.")


@trigger.command()
def pause(channel: ChannelArgument, trigger_name: TriggerArgument, config: ConfigOption = None) -> None:
    """Refuse a trigger's deliveries for now."""
    _act(channel, trigger_name, "pause")


@trigger.command()
def resume(channel: ChannelArgument, trigger_name: TriggerArgument, config: ConfigOption = None) -> None:
    """Take a paused trigger's deliveries again."""
    _act(channel, trigger_name, "resume")


@trigger.command()
def remove(channel: ChannelArgument, trigger_name: TriggerArgument, config: ConfigOption = None) -> None:
    """Remove a trigger, and cancel its runs that have not begun."""
    _act(channel, trigger_name, "remove")


def _act(channel: str, name: str, action: "Action") -> None:
    from relay.hub.features.triggers import operating

    installation = load()
    with open_store(installation) as store:
        found = resolve_channel(installation, store, channel)
        answer = store.run_now(operating.act, installation.policy, found, name, action)
    output.say(answer.replace(f"`/trigger resume {name}`", "`relay trigger resume`"))
