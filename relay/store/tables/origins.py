"""The ways in which a command can come about, and how each of them behaves."""

from enum import StrEnum


class Origin(StrEnum):
    """Where a command came from. When you add an origin, decide each property below for it."""

    MESSAGE = "message"  # A person wrote to the agent.
    ASK = "ask"  # A person used the `ask` control.
    STEER = "steer"  # A person used `steer`, but no turn was running.
    SKILL = "skill"  # A person used `skill` to run one of the agent's skills.
    COMPACT = "compact"  # A person used `compact`.
    HAND_OFF = "hand-off"  # Another agent handed it work in an answer.
    REVIEW = "review"  # Work that it handed off has come back.
    JOB = "job"  # A script or an agent started a job through the API.
    IMAGE = "image"  # A person used `image`.
    SCHEDULE = "schedule"  # A schedule was due.
    TRIGGER = "trigger"  # A trigger's webhook was called.
    TERMINAL = "desk"  # A turn was typed at a watched terminal, and is only shown in chat.

    @property
    def is_run_by_the_relay(self) -> bool:
        """Whether the relay runs it. Otherwise the command only gives a thread to a turn that ran elsewhere."""
        return self is not Origin.TERMINAL

    @property
    def is_automatic(self) -> bool:
        """Whether an agent or a script sent it. It then names its sender, and the brakes for agents count it."""
        return self in (Origin.HAND_OFF, Origin.REVIEW, Origin.JOB)

    @property
    def starts_by_itself(self) -> bool:
        """Whether a person set it up earlier and is not there now. Their other messages do not build on its work."""
        return self in (Origin.SCHEDULE, Origin.TRIGGER)

    @property
    def is_a_persons_prompt(self) -> bool:
        """Whether its text is a person's own words to the agent. It then joins the channel's transcript."""
        return self in (Origin.MESSAGE, Origin.ASK, Origin.STEER, Origin.IMAGE)

    @property
    def is_skill_or_compact(self) -> bool:
        """Whether it runs one of the agent's own commands. It then needs a bridge and no text, and gets no briefing."""
        return self in (Origin.SKILL, Origin.COMPACT)

    @property
    def needs_hand_offs(self) -> bool:
        """Whether it runs only while the agent takes hand-offs. Its result goes back to the agent that sent it."""
        return self in (Origin.HAND_OFF, Origin.JOB)

    @property
    def resets_brakes(self) -> bool:
        """Whether it shows that a person has stepped in, so that agents may again go on by themselves."""
        return self.is_a_persons_prompt or self is Origin.SKILL

    @property
    def chooses_the_threads_agent(self) -> bool:
        """Whether later replies in its thread go to its agent."""
        return self not in (Origin.HAND_OFF, Origin.REVIEW)

    @property
    def follows_edits(self) -> bool:
        """Whether an edit of its message changes it while it waits. Otherwise an edit cancels it."""
        return self is Origin.MESSAGE

    @property
    def can_be_steered(self) -> bool:
        """Whether `steer` can add to its running turn."""
        return self is not Origin.COMPACT
