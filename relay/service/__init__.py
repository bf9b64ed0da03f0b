"""The two long-running programs: `relay serve` and `relay bridge`."""
