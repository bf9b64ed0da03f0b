"""Reminds a person, once, of something that cannot go on without them."""
