"""Turns recorded speech into text, on this machine or through an address in the config."""
