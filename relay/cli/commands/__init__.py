"""The subcommands of `relay`, one module for each group."""
