"""The notifications that the app-server sends. Checked against Codex 0.173.0."""

from runtimes.codex.records.items import AnyItem, CodexTurn, TurnError
from runtimes.records import CamelRecord, Json


class Notification(CamelRecord):
    """Any notification. Kinds that the relay does not read stay in this class."""

    thread_id: str = ""
    turn_id: str | None = None

    @property
    def about_turn(self) -> str | None:
        return self.turn_id


class Activity(Notification):
    """An `item/` or `turn/` notification, which shows that a turn is alive."""

    thread_id: str


class _TurnEvent(Activity):
    turn: CodexTurn

    @property
    def about_turn(self) -> str:
        return self.turn.id


class TurnStarted(_TurnEvent):
    pass


class TurnCompleted(_TurnEvent):
    pass


class ItemStarted(Activity):
    item: AnyItem


class ItemCompleted(Activity):
    item: AnyItem


class MessageDelta(Activity):
    item_id: str
    delta: str


class PlanStep(CamelRecord):
    step: str
    status: str


class PlanUpdated(Activity):
    plan: list[PlanStep]


class ModelError(Notification):
    error: TurnError
    will_retry: bool = False


class RequestResolved(Notification):
    request_id: int | str


class TokenCounts(CamelRecord):
    input_tokens: int
    output_tokens: int
    total_tokens: int


class TokenUsage(CamelRecord):
    last: TokenCounts
    total: Json  # only compared, to tell new figures from repeated ones
    model_context_window: int | None = None


class TokenUsageUpdated(Notification):
    token_usage: TokenUsage


class RateLimitWindow(CamelRecord):
    used_percent: float
    window_duration_mins: int | None = None


class RateLimits(CamelRecord):
    primary: RateLimitWindow | None = None
    secondary: RateLimitWindow | None = None


class RateLimitsUpdated(Notification):
    rate_limits: RateLimits


class Goal(CamelRecord):
    status: str


class GoalUpdated(Notification):
    goal: Goal


NOTIFICATIONS: dict[str, type[Notification]] = {
    "turn/started": TurnStarted,
    "turn/completed": TurnCompleted,
    "turn/plan/updated": PlanUpdated,
    "item/started": ItemStarted,
    "item/completed": ItemCompleted,
    "item/agentMessage/delta": MessageDelta,
    "error": ModelError,
    "serverRequest/resolved": RequestResolved,
    "thread/tokenUsage/updated": TokenUsageUpdated,
    "thread/goal/updated": GoalUpdated,
    "account/rateLimits/updated": RateLimitsUpdated,
}
