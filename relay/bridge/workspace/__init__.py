"""The directories in which agents work: where they may, who writes there now, and what has changed."""
