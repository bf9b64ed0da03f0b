"""Sharing a session with its terminal: following its turns, alerts, taking over, forking, switching and recaps."""
