"""Posting a project's changes and files: `diff` and `get`."""
