"""Which agents a channel has, which of them a message is for, and how each is doing."""
