"""This package runs the two long-lived programs, `relay serve` and `relay bridge`."""
