"""Sharing a session with its terminal: taking over, forking, switching, recaps and watching."""
