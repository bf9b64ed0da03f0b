"""The tables of tokens, and of the bridges that use them."""

from enum import StrEnum

from sqlmodel import Field, Relationship, SQLModel

from relay.store.columns import choice, json_list


class TokenKind(StrEnum):
    BRIDGE = "bridge"
    AGENT = "agent"


class Token(SQLModel, table=True):
    """What the holder of a bridge token or an agent token may do, and which person is responsible for it."""

    name: str = Field(primary_key=True)
    kind: TokenKind = choice(TokenKind)
    person: str
    channels: list[str] = json_list()  # An admin has opened these to the token.
    directories: list[str] = json_list()  # The token may start sessions in these real paths.
    access: str = ""  # Those sessions may have at most this access.
    created_at: float
    revoked_at: float | None = None
    is_unconfirmed: bool = False  # The token came from a backup and may have been revoked since, so it is off.


class Secret(SQLModel, table=True):
    """The digest of a token's value. A token has two while it is being rotated."""

    digest: str = Field(primary_key=True)
    name: str = Field(foreign_key="token.name", index=True)
    created_at: float
    expires_at: float | None = None

    token: Token = Relationship(sa_relationship_kwargs={"lazy": "joined"})


class Bridge(SQLModel, table=True):
    """A bridge on another machine, and the process that has its name."""

    name: str = Field(primary_key=True)
    holder: str = ""
    life: str = ""
    seen_at: float = 0
    offline_since: float | None = None
