"""What a hub and a bridge say to each other."""
