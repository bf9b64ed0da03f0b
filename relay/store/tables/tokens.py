"""Tokens, and the bridges that call with them."""

from enum import StrEnum

from sqlmodel import Field, Relationship, SQLModel

from relay.store.columns import choice, json_list


class TokenKind(StrEnum):
    BRIDGE = "bridge"
    AGENT = "agent"


class Token(SQLModel, table=True):
    name: str = Field(primary_key=True)
    kind: TokenKind = choice(TokenKind)
    person: str
    channels: list[str] = json_list()  # that an admin has opened to it
    directories: list[str] = json_list()  # real paths, where it may start sessions
    access: str = ""  # the highest that those may have
    created_at: float
    revoked_at: float | None = None
    is_unconfirmed: bool = False  # it came from a backup and may have been revoked since, so it is off


class Secret(SQLModel, table=True):
    """A token has two while it is rotated."""

    digest: str = Field(primary_key=True)
    name: str = Field(foreign_key="token.name", index=True)
    created_at: float
    expires_at: float | None = None

    token: Token = Relationship(sa_relationship_kwargs={"lazy": "joined"})


class Bridge(SQLModel, table=True):
    """One on another machine, and the process that has its name."""

    name: str = Field(primary_key=True)
    holder: str = ""
    life: str = ""
    seen_at: float = 0
    offline_since: float | None = None
