"""The steps of `relay attach`: check the options, find the session, and attach it on the hub."""
