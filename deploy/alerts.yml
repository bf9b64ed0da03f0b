# Example Prometheus rules. docs/how-to/monitor.md says how to scrape the relay.
groups:
  - name: agent-relay
    rules:
      - alert: RelayDown
        expr: up{job="agent-relay"} == 0
        for: 5m
        annotations: {summary: "The relay does not answer. See `relay service status`."}
      - alert: RelayNotConnected
        expr: relay_connected == 0
        for: 5m
        annotations: {summary: "The relay has no connection to {{ $labels.platform }}. Run `relay doctor`."}
      - alert: RelayReconnectsOften
        expr: increase(relay_reconnects_total[1h]) > 20
        annotations: {summary: "The connection to {{ $labels.platform }} keeps dropping."}
      - alert: RelayQueueStuck
        expr: relay_queue_age_seconds > 1800
        annotations: {summary: "A message has waited for half an hour. `relay status` says why."}
      - alert: RelayPostsStuck
        expr: relay_outbox_age_seconds > 300 or on() relay_outbox_posts{state="undelivered"} > 0
        annotations: {summary: "An answer has not reached chat. See `relay outbox list`."}
      - alert: RelayTurnsFailing
        expr: increase(relay_turns_total{outcome=~"failed|uncertain"}[1h]) > 5
        annotations: {summary: "Many turns have ended {{ $labels.outcome }}."}
