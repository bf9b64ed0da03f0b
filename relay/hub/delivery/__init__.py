"""The workers that send posts, reactions and progress messages to the platforms."""
