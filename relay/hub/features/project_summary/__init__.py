"""A short summary of a channel's project, which every agent there is given."""
