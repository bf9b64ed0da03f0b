"""The bridge: it owns the runtimes, and works the queue under a lease."""
