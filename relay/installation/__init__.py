"""One installation as a whole: its config, and the store, adapters and bridge that are built from it."""
