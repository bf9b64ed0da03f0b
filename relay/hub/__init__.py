"""The hub: chat connections, bindings, access, the queue and the outbox."""
