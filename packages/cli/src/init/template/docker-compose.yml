#   docker compose up --scale worker=3     Half-Sync/Half-Async: gateway, workers and a completer
#   docker compose up --scale lf=3 lf      Leader/Follower: gateway and an lf group
#   docker compose --profile lf down       stops either
#
# HALFSYNC_PUBLISH=0.0.0.0 opens the app's ports to other machines.
# For more than 19,000 connections, raise HALFSYNC_MAX_CONNECTIONS and HALFSYNC_MAX_FILES.

x-service: &service
  restart: unless-stopped
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

x-role: &role
  <<: *service
  build: .
  init: true
  cap_drop: [ALL]
  # A role exits by itself within HALFSYNC_SHUTDOWN_MS. Docker waits 2 s longer.
  stop_grace_period: 2s${HALFSYNC_SHUTDOWN_MS:-8000}ms
  env_file: [{ path: .env, required: false }] # the app's own variables, such as DATABASE_URL
  environment:
    REDIS_URL: redis://redis:6379
    HALFSYNC_MAX_CONNECTIONS: ${HALFSYNC_MAX_CONNECTIONS:-19000} # keep it below the gateway's file limit
    # These are passed on from the shell, or from a .env file here.
    HALFSYNC_API_TOKEN:
    HALFSYNC_CONCURRENCY:
    HALFSYNC_LOG_LEVEL:
    HALFSYNC_MAX_BUFFERED_BYTES:
    HALFSYNC_SHUTDOWN_MS:
  depends_on:
    redis: { condition: service_healthy }

services:
  gateway:
    <<: *role
    command: halfsync gateway app.ts
    ports:
      - ${HALFSYNC_PUBLISH:-127.0.0.1}:4000:4000 # one line for each port that app.ts listens on
      - 127.0.0.1:9464:9464 # status page, metrics and control API
    # A connection takes one file. Docker refuses to start a container that asks for more than its engine may have.
    ulimits:
      nofile: ${HALFSYNC_MAX_FILES:-20000}
    # Otherwise the kernel holds megabytes for each client that does not read, outside the gateway's budget.
    sysctls:
      net.ipv4.tcp_notsent_lowat: 32768

  worker:
    <<: *role
    command: halfsync worker app.ts

  completer:
    <<: *role
    command: halfsync completer app.ts

  lf:
    <<: *role
    command: halfsync lf app.ts
    profiles: [lf]
    depends_on:
      redis: { condition: service_healthy }
      gateway: { condition: service_started }
      prometheus: { condition: service_started }

  redis:
    <<: *service
    image: redis:8
    command: redis-server /etc/redis/redis.conf
    volumes:
      - ./infra/redis:/etc/redis:ro
      - redis:/data
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 2s
      start_period: 1m

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./infra/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: wget -q -O /dev/null http://127.0.0.1:9090/-/ready
      interval: 5s
      start_period: 1m

volumes:
  redis:
  prometheus:
