"""Handing work to bridges, and recording what they report."""
