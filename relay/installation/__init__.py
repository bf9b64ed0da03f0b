"""This package loads an installation's config, and builds the store, the adapters and the bridge from it."""
