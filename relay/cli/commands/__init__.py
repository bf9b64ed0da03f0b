"""Each module here declares one subcommand of `relay`, or a few related ones."""
