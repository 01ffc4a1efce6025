# From the repository's root:
#   make image
#   docker compose -f deploy/compose/compose.yaml up -d
x-jobd: &jobd
  image: ${JOBD_IMAGE:-jobd}
  restart: unless-stopped
  # At least shutdown_grace plus 5 s. Docker's own 10 s would kill a draining instance.
  stop_grace_period: 35s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # The folder, not the file: a mounted file goes stale when an editor replaces it.
  volumes: ["./jobd:/etc/jobd:ro"]
  depends_on:
    redis: {condition: service_healthy}

services:
  jobd-1:
    <<: *jobd
    ports: ["127.0.0.1:${JOBD_1_PORT:-7480}:7480"]
    environment:
      JOBD_PUBLIC_URL: http://127.0.0.1:${JOBD_1_PORT:-7480}

  jobd-2:
    <<: *jobd
    ports: ["127.0.0.1:${JOBD_2_PORT:-7481}:7480"]
    environment:
      JOBD_PUBLIC_URL: http://127.0.0.1:${JOBD_2_PORT:-7481}

  redis:
    image: ${REDIS_IMAGE:-redis:7.4-alpine}
    restart: unless-stopped
    command: >-
      redis-server --appendonly yes --appendfsync everysec
      --maxmemory ${REDIS_MAXMEMORY:-512mb} --maxmemory-policy noeviction --protected-mode no
    ports: ["127.0.0.1:${REDIS_PORT:-6379}:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 2s
      retries: 60

  prometheus:
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    restart: unless-stopped
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ../prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

volumes:
  redis:
  prometheus:
