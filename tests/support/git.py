"""Runs git in a test's directory, with none of the user's settings."""

import subprocess


def git(directory, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=directory, env={"PATH": "/usr/bin:/bin"}, capture_output=True, check=True
    )
    return done.stdout.decode().strip()


def commit_in(directory, name="committed.txt"):
    """Make the directory a repository, and commit one file whose content is its name."""
    git(directory, "init", "--quiet")
    (directory / name).write_text(name)
    git(directory, "add", name)
    git(directory, "commit", "--quiet", "--message", name)
