"""`relay route` lets a shell script call the API."""

import sys
from typing import Annotated

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, HubOption, TokenFileOption, app


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True}, add_help_option=False)
def route(
    context: typer.Context,
    key: Annotated[str | None, typer.Option("--key", "--idempotency-key")] = None,
    token_file: TokenFileOption = None,
    hub: HubOption = None,
    config: ConfigOption = None,
) -> None:
    """Call an API operation, and print its result as JSON. With no operation, it lists them all."""
    from relay.cli.clients import agent_api
    from relay.cli.commands import route_arguments
    from relay.errors import CallRefused

    try:
        route_arguments.run(context.args, key, lambda: agent_api.client(token_file))
    except CallRefused as refusal:
        print(f"relay: {refusal.code}: {output.harmless(str(refusal))}", file=sys.stderr)
        raise typer.Exit(2 if refusal.code == "malformed" else 1) from None
