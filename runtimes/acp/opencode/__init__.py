"""OpenCode's extensions to ACP. Turns go over ACP, and what ACP leaves out comes from the same process's HTTP port."""
