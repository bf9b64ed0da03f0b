"""The terminals that are open on this machine: what they are doing, and who is told of that."""
