"""What arrives from the platforms: messages, edits, slash commands and clicks."""
