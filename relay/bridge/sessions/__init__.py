"""The sessions on this machine: finding, creating, opening and watching them."""
