"""`relay demo`: the room on a scratch project, with a scripted agent."""

SESSION = "scripted"
