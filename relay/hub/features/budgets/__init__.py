"""Limits on the tokens and the dollars that a channel's turns may use."""
