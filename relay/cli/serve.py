from relay.cli.app import ConfigOption, app, load


@app.command()
def serve(config: ConfigOption = None) -> None:
    """Run the relay until it is stopped."""
    import asyncio

    from relay import service

    asyncio.run(service.serve(load()))
