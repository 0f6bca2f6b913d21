# Every gateway reports the whole deployment, so the rules take one answer for each job, and compare the workers of one
# job. So give each deployment a job of its own. The manual's page on operating has a runbook for each alert.
groups:
  - name: halfsync
    rules:
      - alert: HalfsyncNoGateway
        expr: absent(halfsync_broker_up)
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: No gateway can be scraped, so no other alert can fire.
          action: Check that a gateway runs, and read its log.

      - alert: HalfsyncRedisAway
        expr: halfsync_broker_up == 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: The gateway {{ $labels.instance }} cannot reach Redis, or Redis refuses writes.
          action: Bring Redis back. Connections stay open, and everything resumes by itself.

      # A gateway that cannot reach Redis repeats what it last saw, so the rules below leave it out.
      - alert: HalfsyncNoWorker
        expr: |
          max by (job, protocol) (halfsync_workers and on (job, instance) halfsync_broker_up == 1) == 0
          unless on (job) (halfsync_lf_mode == 1 and on (job, instance) halfsync_has_leader == 0)
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: No process runs the callbacks of protocol {{ $labels.protocol }}.
          action: Start a worker or an lf member whose app has this protocol. If they keep exiting, read their logs.

      - alert: HalfsyncNoLeader
        expr: |
          max by (job) (halfsync_has_leader and on (job, instance) halfsync_broker_up == 1) == 0
          and on (job) halfsync_lf_mode == 1
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: The lf group has no leader.
          action: Run halfsync status. Every member is gone, blocked or full.

      - alert: HalfsyncOldFrames
        expr: max by (job) (halfsync_oldest_waiting_frame_age_seconds) > 30
        for: 30s
        labels: { severity: warning }
        annotations:
          summary: A frame has been unfinished for {{ $value | humanizeDuration }}.
          action: Run halfsync status, which says whether workers are behind, blocked or retrying.

      - alert: HalfsyncOldCompletions
        expr: max by (job) (halfsync_queue_age_seconds{queue=~"completions-.*"} and on (job, instance) halfsync_broker_up == 1) > 30
        for: 30s
        labels: { severity: warning }
        annotations:
          summary: A completion has waited for {{ $value | humanizeDuration }}.
          action: Run halfsync status. Nothing takes completions, or onCompletion is slow or failing.

      - record: halfsync:successes:rate2m
        expr: rate(halfsync_frames_handled_total[2m]) + rate(halfsync_actor_events_handled_total[2m])

      - record: halfsync:failed_attempts:ratio2m
        expr: rate(halfsync_retries_total[2m]) / (rate(halfsync_retries_total[2m]) + halfsync:successes:rate2m)

      # A bad frame, or a database that is away, fails on every worker. So a worker is compared with the best of those
      # in its job that have handled the same protocol. The wait is longer than the window, so one burst is no alert.
      - alert: HalfsyncBadWorker
        expr: |
          halfsync:failed_attempts:ratio2m > 0.1
          and rate(halfsync_retries_total[2m]) > 0.2
          and halfsync:failed_attempts:ratio2m > on (job, protocol) group_left ()
            5 * min by (job, protocol) (halfsync:failed_attempts:ratio2m and halfsync:successes:rate2m > 0)
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of attempts in protocol {{ $labels.protocol }} fail on {{ or $labels.pod $labels.instance }}, far more than on other workers."
          action: Look for "a callback failed" in its log. Stop it or roll it back, and the others take its work.

      - alert: HalfsyncParkedFrames
        expr: max by (job) (halfsync_parked_frames) > 0
        labels: { severity: warning }
        annotations:
          summary: "Parked frames: {{ $value }}."
          action: See why with halfsync parked list. Fix that, then replay or drop them.

      - alert: HalfsyncRedisFilling
        expr: max by (job) (halfsync_redis_used_bytes / (halfsync_redis_max_bytes > 0)) > 0.5
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: Redis is {{ $value | humanizePercentage }} full. At 60%, backlogs wait and large state cannot grow.
          action: Add workers if the queues are deep, clear parked frames, or raise maxmemory.

      # State that would not fit is refused whole, so a share can be full before its room is 0. In a full Redis no
      # share has room, so those that hold almost nothing are left out.
      - alert: HalfsyncShareFull
        expr: |
          max by (job, share, protocol) (
            halfsync_share_room_bytes < 0.05 * halfsync_share_used_bytes
            and halfsync_share_used_bytes > on (job, instance) group_left () 0.01 * halfsync_redis_max_bytes
            and on (job, instance) halfsync_broker_up == 1
          )
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: The {{ $labels.share }} share of Redis is full{{ with $labels.protocol }} for protocol {{ . }}{{ end }}.
          action: Run halfsync status, which says what frees that share, or raise maxmemory.

      - alert: HalfsyncInputRefused
        expr: sum by (job, protocol) (increase(halfsync_refused_bytes_total[5m])) > 0
        labels: { severity: critical }
        annotations:
          summary: Undecodable input of protocol {{ $labels.protocol }} is being discarded, since the parked store is full.
          action: Replay or drop parked frames. The workers' logs name the senders.

      # The gateway judges these two over 20 s, as halfsync status does, and has already left out a stray client.
      - alert: HalfsyncLoginsFailing
        expr: max by (job, protocol) (halfsync_logins_failing and on (job, instance) halfsync_broker_up == 1) > 0
        labels: { severity: critical }
        annotations:
          summary: An error refuses many logins to protocol {{ $labels.protocol }}.
          action: Look for "onUpgrade" in the logs of the workers and gateways. If a release is the cause, roll it back.

      - alert: HalfsyncInputDropped
        expr: max by (job, protocol) (halfsync_input_dropping and on (job, instance) halfsync_broker_up == 1) > 0
        labels: { severity: critical }
        annotations:
          summary: Much of the input of protocol {{ $labels.protocol }} is being lost.
          action: Run halfsync status, which says where. If a release is the cause, roll it back.

      - alert: HalfsyncUnreadableEntries
        expr: halfsync_unreadable_entries_total > 0
        labels: { severity: critical }
        annotations:
          summary: The gateway {{ $labels.instance }} cannot read what a worker has sent, so some connections wait.
          action: Replace that gateway with one of the workers' release.

      - alert: HalfsyncDialDown
        expr: max by (job, protocol) (halfsync_dials_down) > 0
        for: 30s
        labels: { severity: warning }
        annotations:
          summary: A server that protocol {{ $labels.protocol }} dials is down.
          action: Run halfsync status, which names the server and the last error.

      # Workers and gateways differ for a while in any deploy that changes both.
      - alert: HalfsyncAppMismatch
        expr: max by (job, protocol) (halfsync_app_mismatch and on (job, instance) halfsync_broker_up == 1) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Workers have other listeners, framing or limits for protocol {{ $labels.protocol }} than a gateway.
          action: Run halfsync status, which says what differs. Replace the gateway, or roll the workers back.

      # With no worker at all, HalfsyncNoWorker or HalfsyncNoLeader says so.
      - alert: HalfsyncNoActorWorker
        expr: |
          max by (job, protocol) (halfsync_actors_unserved and on (job, instance) halfsync_broker_up == 1) == 1
          unless on (job, protocol) (halfsync_workers == 0 and on (job, instance) halfsync_broker_up == 1)
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: The actors of protocol {{ $labels.protocol }} have work, and no process runs their callbacks.
          action: Start a worker or an lf member whose app has an actor in this protocol.

      # Posts and timers pass no gateway, so HalfsyncOldFrames does not see them.
      - alert: HalfsyncActorsLate
        expr: |
          max by (job, protocol) (
            (
              halfsync_actors_overdue_seconds
              or label_replace(halfsync_queue_age_seconds{queue=~"actors-.*"}, "protocol", "$1", "queue", "actors-v[0-9]+-(.*)")
            )
            and on (job, instance) halfsync_broker_up == 1
            unless on (job, instance, protocol) halfsync_actors_unserved == 1
          ) > 30
        for: 30s
        labels: { severity: warning }
        annotations:
          summary: The timers or events of the actors of protocol {{ $labels.protocol }} are {{ $value | humanizeDuration }} late.
          action: Run halfsync status, which says whether workers are behind or blocked.

      - alert: HalfsyncActorsRetrying
        expr: max by (job, protocol) (halfsync_actor_retry_age_seconds and on (job, instance) halfsync_broker_up == 1) > 30
        for: 30s
        labels: { severity: warning }
        annotations:
          summary: An actor of protocol {{ $labels.protocol }} has been retrying for {{ $value | humanizeDuration }}.
          action: Run halfsync status, which names it, and read the error in the workers' logs.

      - alert: HalfsyncSlowHandOver
        expr: max by (job, protocol) (halfsync_actor_hand_over_age_seconds and on (job, instance) halfsync_broker_up == 1) > 30
        for: 30s
        labels: { severity: warning }
        annotations:
          summary: A connection has waited {{ $value | humanizeDuration }} to take over an actor of protocol {{ $labels.protocol }}.
          action: Run halfsync status, which names the actor and the connection that is waited for.

      - alert: HalfsyncActorFull
        expr: |
          max by (job, protocol) (
            (halfsync_actor_full_inboxes + halfsync_actor_full_mailboxes) and on (job, instance) halfsync_broker_up == 1
          ) > 0
        for: 30s
        labels: { severity: warning }
        annotations:
          summary: An actor of protocol {{ $labels.protocol }} has a full inbox or mailbox, and refuses more.
          action: Run halfsync status, which names it, and then halfsync actors show.
