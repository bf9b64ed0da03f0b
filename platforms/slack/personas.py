"""Gives each agent the name and picture under which it posts."""

import hashlib

SCOPE = "chat:write.customize"
_NAME_CHARS = 80
# Slack has these emoji itself, so no outside host serves a picture. Changing the list changes every agent's picture.
_PICTURES = (
    *("bear", "bee", "blowfish", "butterfly", "cat", "chipmunk", "crab", "dolphin", "duck", "eagle", "elephant"),
    *("fox_face", "frog", "giraffe_face", "hedgehog", "koala", "lion_face", "llama", "octopus", "otter", "owl"),
    *("panda_face", "parrot", "peacock", "penguin", "rabbit", "raccoon", "tiger", "turtle", "whale", "zebra_face"),
)


def of(agent: str) -> dict[str, str]:
    """Return the arguments that make a post come from this agent. The same name always gets the same picture."""
    number = int.from_bytes(hashlib.sha256(agent.encode()).digest()[:4])
    return {"username": agent[:_NAME_CHARS], "icon_emoji": f":{_PICTURES[number % len(_PICTURES)]}:"}
