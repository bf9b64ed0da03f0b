"""The tables of budgets."""

from enum import StrEnum

from sqlmodel import Field, SQLModel

from relay.store.columns import choice, free_text


class Period(StrEnum):
    TURN = "turn"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


class Unit(StrEnum):
    TOKENS = "tokens"
    DOLLARS = "dollars"


class Budget(SQLModel, table=True):
    """A limit on what a channel's turns may use. It can be narrowed to one agent, to one person, or to both."""

    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int = Field(default=None, primary_key=True)
    channel: str = Field(index=True)
    agent: str = free_text()  # This is a name, so that the budget still holds when the agent is attached again.
    person: str = free_text()
    period: Period = choice(Period)
    unit: Unit = choice(Unit)
    amount: float
    set_by: str


class BudgetHold(SQLModel, table=True):
    """A command that a budget has held."""

    __tablename__ = "budget_hold"

    command_id: int = Field(foreign_key="command.id", primary_key=True)
    is_let_through: bool = False  # An owner has chosen Continue. The row goes if that turn is retried.
