"""OpenCode. Its turns go over ACP; what ACP leaves out comes from the HTTP port of the same process."""
