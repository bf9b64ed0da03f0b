"""A pinned card that shows the state of a channel's agents, and keeps itself current."""
