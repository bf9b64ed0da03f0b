"""Agent Relay: reach an existing coding-agent session from chat."""
