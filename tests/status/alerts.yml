# Unit tests of the alert rules, for `promtool test rules`. Each case asks for every alert that fires, so it also shows
# that the others stay quiet.
rule_files: [../../infra/prometheus/alerts.yml]
evaluation_interval: 10s

tests:
  - name: the last worker goes, and there is no alert for a leader
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_workers{job="g",instance="a",protocol="echo"}', values: 2x3 0x8 }
      - { series: 'halfsync_lf_mode{job="g",instance="a"}', values: 0x12 }
      - { series: 'halfsync_has_leader{job="g",instance="a"}', values: 0x12 }
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="HalfsyncNoWorker"}', value: 1 }]

  - name: a redeploy of every worker is no alert
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_workers{job="g",instance="a",protocol="echo"}', values: 2x3 0 0 2x6 }
      - { series: 'halfsync_lf_mode{job="g",instance="a"}', values: 0x12 }
      - { series: 'halfsync_has_leader{job="g",instance="a"}', values: 0x12 }
    promql_expr_test:
      - expr: *firing
        eval_time: 50s
        exp_samples: []
      - expr: *firing
        eval_time: 70s
        exp_samples: []

  - name: the last lf member goes, and there is no alert for a worker
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_workers{job="g",instance="a",protocol="echo"}', values: 2x3 0x8 }
      - { series: 'halfsync_lf_mode{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_has_leader{job="g",instance="a"}', values: 1x3 0x8 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="HalfsyncNoLeader"}', value: 1 }]

  - name: every lf member is blocked
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_workers{job="g",instance="a",protocol="echo"}', values: 2x12 }
      - { series: 'halfsync_lf_mode{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_has_leader{job="g",instance="a"}', values: 0x12 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: [{ labels: '{alertname="HalfsyncNoLeader"}', value: 1 }]

  - name: an lf group has a leader, but its app lacks a protocol
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_workers{job="g",instance="a",protocol="echo"}', values: 0x12 }
      - { series: 'halfsync_lf_mode{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_has_leader{job="g",instance="a"}', values: 1x12 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: [{ labels: '{alertname="HalfsyncNoWorker"}', value: 1 }]

  - name: a gateway that is cut off from Redis is not believed
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 0x12 }
      - { series: 'halfsync_workers{job="g",instance="a",protocol="echo"}', values: 0x12 }
      - { series: 'halfsync_lf_mode{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_has_leader{job="g",instance="a"}', values: 0x12 }
      - { series: 'halfsync_queue_age_seconds{job="g",instance="a",queue="completions-v1"}', values: 99x12 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: [{ labels: '{alertname="HalfsyncRedisAway"}', value: 1 }]

  - name: the only gateway goes
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x3 stale }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="HalfsyncNoGateway"}', value: 1 }]

  - name: a frame grows old
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_oldest_waiting_frame_age_seconds{job="g",instance="a"}', values: 0+10x12 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="HalfsyncOldFrames"}', value: 1 }]

  - name: a completion grows old
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_queue_age_seconds{job="g",instance="a",queue="completions-v1"}', values: 0+10x12 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="HalfsyncOldCompletions"}', value: 1 }]

  - name: two gateways report the same parked frames, until they are replayed
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_parked_frames{job="g",instance="a"}', values: 0 3x5 0x5 }
      - { series: 'halfsync_parked_frames{job="g",instance="b"}', values: 0 3x5 0x5 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30s
        exp_samples: [{ labels: '{alertname="HalfsyncParkedFrames"}', value: 1 }]
      - expr: *firing
        eval_time: 2m
        exp_samples: []

  - name: Redis fills
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_redis_used_bytes{job="g",instance="a"}', values: 45x5 55x6 }
      - { series: 'halfsync_redis_max_bytes{job="g",instance="a"}', values: 100x12 }
    promql_expr_test:
      - expr: *firing
        eval_time: 50s
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="HalfsyncRedisFilling"}', value: 1 }]

  - name: a Redis with no limit never fills
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_redis_used_bytes{job="g",instance="a"}', values: 65x12 }
      - { series: 'halfsync_redis_max_bytes{job="g",instance="a"}', values: 0x12 }
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples: []

  - name: a share fills, beside one that is almost empty
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_share_used_bytes{job="g",instance="a",share="state",protocol="echo"}', values: 50x3 99x8 }
      - { series: 'halfsync_share_room_bytes{job="g",instance="a",share="state",protocol="echo"}', values: 50x3 1x8 }
      - { series: 'halfsync_share_used_bytes{job="g",instance="a",share="completions"}', values: 1x12 }
      - { series: 'halfsync_redis_max_bytes{job="g",instance="a"}', values: 300x12 }
      - { series: 'halfsync_share_room_bytes{job="g",instance="a",share="completions"}', values: 0x12 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="HalfsyncShareFull"}', value: 1 }]

  - name: input is refused for a while
    interval: 1m
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_refused_bytes_total{job="w",instance="b",protocol="echo"}', values: 0 0 400x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="HalfsyncInputRefused"}', value: 1 }]
      - expr: *firing
        eval_time: 10m
        exp_samples: []

  - name: a gateway cannot read an entry, until it is replaced
    interval: 1m
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_unreadable_entries_total{job="g",instance="a"}', values: 0 1x8 0x2 }
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: [{ labels: '{alertname="HalfsyncUnreadableEntries"}', value: 1 }]
      - expr: *firing
        eval_time: 11m
        exp_samples: []

  - name: a dialled server stays down
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_dials_down{job="g",instance="a",protocol="feed"}', values: 0x3 1x8 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="HalfsyncDialDown"}', value: 1 }]

  - name: workers differ from gateways for longer than a deploy takes
    interval: 1m
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_app_mismatch{job="g",instance="a",protocol="echo"}', values: 1x12 }
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 11m
        exp_samples: [{ labels: '{alertname="HalfsyncAppMismatch"}', value: 1 }]

  - name: a rollback leaves actors without a worker, which is why their timers are late
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_workers{job="g",instance="a",protocol="truck"}', values: 2x12 }
      - { series: 'halfsync_actors_unserved{job="g",instance="a",protocol="truck"}', values: 0x3 1x8 }
      - { series: 'halfsync_actors_overdue_seconds{job="g",instance="a",protocol="truck"}', values: 0x3 40x8 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="HalfsyncNoActorWorker"}', value: 1 }]

  - name: the last worker goes, and there is no second alert for its actors
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_workers{job="g",instance="a",protocol="truck"}', values: 2x3 0x8 }
      - { series: 'halfsync_actors_unserved{job="g",instance="a",protocol="truck"}', values: 0x3 1x8 }
      - { series: 'halfsync_queue_age_seconds{job="g",instance="a",queue="actors-v1-truck"}', values: 0x3 40x8 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="HalfsyncNoWorker"}', value: 1 }]

  - name: actors' timers are late
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_actors_unserved{job="g",instance="a",protocol="truck"}', values: 0x12 }
      - { series: 'halfsync_actors_overdue_seconds{job="g",instance="a",protocol="truck"}', values: 5x3 40x8 }
      - { series: 'halfsync_queue_age_seconds{job="g",instance="a",queue="actors-v1-truck"}', values: 0x12 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="HalfsyncActorsLate"}', value: 1 }]

  - name: actors' jobs wait
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_actors_unserved{job="g",instance="a",protocol="truck"}', values: 0x12 }
      - { series: 'halfsync_actors_overdue_seconds{job="g",instance="a",protocol="truck"}', values: 0x12 }
      - { series: 'halfsync_queue_age_seconds{job="g",instance="a",queue="actors-v1-truck"}', values: 5x3 40x8 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="HalfsyncActorsLate"}', value: 1 }]

  - name: an actor goes on retrying
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_actor_retry_age_seconds{job="g",instance="a",protocol="truck"}', values: 0+10x12 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="HalfsyncActorsRetrying"}', value: 1 }]

  - name: a hand-over goes on waiting
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_actor_hand_over_age_seconds{job="g",instance="a",protocol="truck"}', values: 0+10x12 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="HalfsyncSlowHandOver"}', value: 1 }]

  - name: a mailbox stays full
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x12 }
      - { series: 'halfsync_actor_full_inboxes{job="g",instance="a",protocol="truck"}', values: 0x12 }
      - { series: 'halfsync_actor_full_mailboxes{job="g",instance="a",protocol="truck"}', values: 0x3 1x8 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="HalfsyncActorFull"}', value: 1 }]

  - name: a gateway that has lost Redis says nothing of actors
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x3 0x8 }
      - { series: 'halfsync_actors_overdue_seconds{job="g",instance="a",protocol="truck"}', values: 0x3 40x8 }
      - { series: 'halfsync_actor_retry_age_seconds{job="g",instance="a",protocol="truck"}', values: 0x3 40x8 }
      - { series: 'halfsync_actor_hand_over_age_seconds{job="g",instance="a",protocol="truck"}', values: 0x3 40x8 }
      - { series: 'halfsync_actor_full_inboxes{job="g",instance="a",protocol="truck"}', values: 0x3 40x8 }
      - { series: 'halfsync_actor_full_mailboxes{job="g",instance="a",protocol="truck"}', values: 0x3 40x8 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="HalfsyncRedisAway"}', value: 1 }]

  - name: one worker fails half of its attempts, and the others almost none
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x60 }
      - { series: 'halfsync_retries_total{job="w",instance="a",protocol="echo"}', values: 0+1x60 }
      - { series: 'halfsync_frames_handled_total{job="w",instance="a",protocol="echo"}', values: 0+500x60 }
      - { series: 'halfsync_actor_events_handled_total{job="w",instance="a",protocol="echo"}', values: 0x60 }
      - { series: 'halfsync_retries_total{job="w",instance="b",protocol="echo"}', values: 0+100x60 }
      - { series: 'halfsync_frames_handled_total{job="w",instance="b",protocol="echo"}', values: 0+100x60 }
      - { series: 'halfsync_actor_events_handled_total{job="w",instance="b",protocol="echo"}', values: 0x60 }
      - { series: 'halfsync_retries_total{job="w",instance="c",protocol="echo"}', values: 0x60 }
      - { series: 'halfsync_frames_handled_total{job="w",instance="c",protocol="echo"}', values: 0+500x60 }
      - { series: 'halfsync_actor_events_handled_total{job="w",instance="c",protocol="echo"}', values: 0x60 }
    promql_expr_test:
      - { expr: *firing, eval_time: 2m, exp_samples: [] }
    alert_rule_test:
      - alertname: HalfsyncBadWorker
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, job: w, instance: b, protocol: echo }
            exp_annotations:
              summary: 50% of attempts in protocol echo fail on b, far more than on other workers.
              action: Look for "a callback failed" in its log. Stop it or roll it back, and the others take its work.

  - name: one worker never succeeds, and another handles only actors' events
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x60 }
      - { series: 'halfsync_retries_total{job="w",instance="a",protocol="echo"}', values: 0x60 }
      - { series: 'halfsync_frames_handled_total{job="w",instance="a",protocol="echo"}', values: 0x60 }
      - { series: 'halfsync_actor_events_handled_total{job="w",instance="a",protocol="echo"}', values: 0+50x60 }
      - { series: 'halfsync_retries_total{job="w",instance="b",protocol="echo"}', values: 0+10x60 }
      - { series: 'halfsync_frames_handled_total{job="w",instance="b",protocol="echo"}', values: 0x60 }
      - { series: 'halfsync_actor_events_handled_total{job="w",instance="b",protocol="echo"}', values: 0x60 }
    alert_rule_test:
      - alertname: HalfsyncBadWorker
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, job: w, instance: b, protocol: echo }
            exp_annotations:
              summary: 100% of attempts in protocol echo fail on b, far more than on other workers.
              action: Look for "a callback failed" in its log. Stop it or roll it back, and the others take its work.

  - name: every worker fails alike, beside an idle one, another protocol and another deployment
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x60 }
      - { series: 'halfsync_retries_total{job="w",instance="a",protocol="echo"}', values: 0+100x60 }
      - { series: 'halfsync_frames_handled_total{job="w",instance="a",protocol="echo"}', values: 0+100x60 }
      - { series: 'halfsync_actor_events_handled_total{job="w",instance="a",protocol="echo"}', values: 0x60 }
      - { series: 'halfsync_retries_total{job="w",instance="b",protocol="echo"}', values: 0+100x60 }
      - { series: 'halfsync_frames_handled_total{job="w",instance="b",protocol="echo"}', values: 0x60 }
      - { series: 'halfsync_actor_events_handled_total{job="w",instance="b",protocol="echo"}', values: 0x60 }
      - { series: 'halfsync_retries_total{job="w",instance="idle",protocol="echo"}', values: 0x60 }
      - { series: 'halfsync_frames_handled_total{job="w",instance="idle",protocol="echo"}', values: 0x60 }
      - { series: 'halfsync_actor_events_handled_total{job="w",instance="idle",protocol="echo"}', values: 0x60 }
      - { series: 'halfsync_retries_total{job="w",instance="a",protocol="web"}', values: 0x60 }
      - { series: 'halfsync_frames_handled_total{job="w",instance="a",protocol="web"}', values: 0+500x60 }
      - { series: 'halfsync_actor_events_handled_total{job="w",instance="a",protocol="web"}', values: 0x60 }
      - { series: 'halfsync_retries_total{job="staging",instance="c",protocol="echo"}', values: 0x60 }
      - { series: 'halfsync_frames_handled_total{job="staging",instance="c",protocol="echo"}', values: 0+500x60 }
      - { series: 'halfsync_actor_events_handled_total{job="staging",instance="c",protocol="echo"}', values: 0x60 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m, exp_samples: [] }
      - { expr: *firing, eval_time: 9m, exp_samples: [] }

  - name: one worker has a burst of failures, and another retries a single frame
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x60 }
      - { series: 'halfsync_retries_total{job="w",instance="a",protocol="echo"}', values: 0x60 }
      - { series: 'halfsync_frames_handled_total{job="w",instance="a",protocol="echo"}', values: 0+500x60 }
      - { series: 'halfsync_actor_events_handled_total{job="w",instance="a",protocol="echo"}', values: 0x60 }
      - { series: 'halfsync_retries_total{job="w",instance="b",protocol="echo"}', values: 0x5 9000x54 }
      - { series: 'halfsync_frames_handled_total{job="w",instance="b",protocol="echo"}', values: 0+500x60 }
      - { series: 'halfsync_actor_events_handled_total{job="w",instance="b",protocol="echo"}', values: 0x60 }
      - { series: 'halfsync_retries_total{job="w",instance="c",protocol="echo"}', values: 0+1x60 }
      - { series: 'halfsync_frames_handled_total{job="w",instance="c",protocol="echo"}', values: 0x60 }
      - { series: 'halfsync_actor_events_handled_total{job="w",instance="c",protocol="echo"}', values: 0x60 }
    promql_expr_test:
      - { expr: *firing, eval_time: 170s, exp_samples: [] }
      - { expr: *firing, eval_time: 4m, exp_samples: [] }
      - { expr: *firing, eval_time: 5m, exp_samples: [] }
      - { expr: *firing, eval_time: 9m, exp_samples: [] }

  - name: logins fail for a while, and a gateway that has lost Redis does not keep the alert up
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x6 }
      - { series: 'halfsync_logins_failing{job="g",instance="a",protocol="web"}', values: 0 0 1 1 0 0 0 }
      - { series: 'halfsync_broker_up{job="g",instance="b"}', values: 1 1 1 0 0 1 1 }
      - { series: 'halfsync_logins_failing{job="g",instance="b",protocol="web"}', values: 0 0 1 1 1 0 0 }
    promql_expr_test:
      - { expr: *firing, eval_time: 10s, exp_samples: [] }
      - expr: *firing
        eval_time: 20s
        exp_samples: [{ labels: '{alertname="HalfsyncLoginsFailing"}', value: 1 }]
      - { expr: *firing, eval_time: 40s, exp_samples: [] }

  - name: input is dropped in bulk for a while, and a gateway that has lost Redis does not keep the alert up
    interval: 10s
    input_series:
      - { series: 'halfsync_broker_up{job="g",instance="a"}', values: 1x6 }
      - { series: 'halfsync_input_dropping{job="g",instance="a",protocol="web"}', values: 0 0 1 1 0 0 0 }
      - { series: 'halfsync_broker_up{job="g",instance="b"}', values: 1 1 1 0 0 1 1 }
      - { series: 'halfsync_input_dropping{job="g",instance="b",protocol="web"}', values: 0 0 1 1 1 0 0 }
    promql_expr_test:
      - { expr: *firing, eval_time: 10s, exp_samples: [] }
      - expr: *firing
        eval_time: 20s
        exp_samples: [{ labels: '{alertname="HalfsyncInputDropped"}', value: 1 }]
      - { expr: *firing, eval_time: 40s, exp_samples: [] }
