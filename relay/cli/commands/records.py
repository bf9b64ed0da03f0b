"""`relay audit`, `relay why` and `relay outbox` show what has happened."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, JsonOption, app, load, open_store
from relay.errors import RelayError, UsageError

if TYPE_CHECKING:
    from relay.hub.admin.records import AuditEntry, UndeliveredPost
    from relay.store.database import Transaction

outbox_app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Show or resend posts that could not be delivered."
)
app.add_typer(outbox_app, name="outbox")
PostArgument = Annotated[int, typer.Argument(metavar="ID", help="The post's id, from `relay outbox list`.")]


@app.command()
def audit(
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many of the latest entries to show.")] = 100,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Show who did what, oldest first."""
    from relay.hub.core.audit import latest

    with open_store(load()) as store:
        entries = store.run_now(latest, limit)
    if as_json:
        output.show_json(entries)
    else:
        _show_audit(entries)


def _show_audit(entries: Sequence["AuditEntry"]) -> None:
    output.show_table(
        ["TIME", "ACTOR", "ACTION", "CHANNEL", "COMMAND", "DETAIL"],
        [
            [
                output.clock_time(each.at),
                each.actor,
                each.action,
                each.channel or "",
                each.command_id or "",
                each.detail,
            ]
            for each in entries
        ],
        "Nothing has happened yet.",
    )


@app.command()
def why(
    link: Annotated[str, typer.Argument(help="The message's link (Copy link, in its menu), or a command's id.")],
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Explain what happened to a message."""
    from relay.config import addresses
    from relay.hub.admin.explain import Explanation, of_command, of_message
    from relay.hub.control_kit import find_command

    def explain(tx: "Transaction") -> Explanation:
        for notation in addresses.notations().values():
            if message := notation.parse_link(link.strip()):
                return of_message(tx, *message)
        if command := find_command(tx, link):
            return of_command(tx, command)
        if link.lstrip("#").isdigit():
            raise RelayError(f"There is no command {link}.")
        raise UsageError(f"'{link}' is neither a message's link nor a command's id. Use Copy link in its menu.")

    with open_store(load()) as store:
        explanation = store.run_now(explain)
    if as_json:
        output.show_json(explanation)
        return
    output.say(explanation.summary)
    if explanation.steps:
        _show_audit(explanation.steps)
    for post in explanation.posts:
        output.say(post)


def show_undelivered(posts: Sequence["UndeliveredPost"]) -> None:
    rows = [[post.id, post.channel, post.command or "", post.error] for post in posts]
    output.show_table(["ID", "CHANNEL", "COMMAND", "ERROR"], rows, "No post is undelivered.")


@outbox_app.command("list")
def list_posts(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """List the posts that the platform refused permanently."""
    from relay.hub.admin import records

    with open_store(load()) as store:
        posts = store.run_now(records.undelivered)
    if as_json:
        output.show_json(posts)
    else:
        show_undelivered(posts)


@outbox_app.command()
def show(post: PostArgument, config: ConfigOption = None) -> None:
    """Print a post's whole text."""
    from relay.hub.outbox.outcomes import whole_text

    with open_store(load()) as store:
        output.say_verbatim(store.run_now(whole_text, post))


@outbox_app.command()
def resend(post: PostArgument, config: ConfigOption = None) -> None:
    """Send an undelivered post again."""
    from relay.hub.admin import records

    with open_store(load()) as store:
        output.say(store.run_now(records.resend, post))
