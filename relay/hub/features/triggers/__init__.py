"""Webhooks that run their owner's instruction. What a webhook sends is only ever context."""
