# The server and Prometheus, on this machine's loopback. See docs/operations.md.
#
#   docker compose up -d                      one server
#   docker compose up -d --scale replica=2    three
#   docker compose run --rm cli models        the command line, with all of them as its servers

name: malkus

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-malkus: &malkus
  <<: *confined
  image: ${MALKUS_IMAGE:-malkus}
  # No registry has it. The service `server` builds it if it is missing.
  pull_policy: never

x-server: &server
  <<: *malkus
  restart: unless-stopped
  depends_on:
    token: {condition: service_completed_successfully}
  environment:
    MALKUS_TOKEN_FILE: /etc/malkus/token
    MALKUS_LOG_FORMAT: json
    MALKUS_DRAIN_SECONDS: "25"
  stop_grace_period: 30s
  # The server sizes its workers, memory budget and cache from these limits. 0 CPUs is no limit.
  cpus: ${MALKUS_CPUS:-0}
  mem_limit: ${MALKUS_MEMORY:-2g}
  volumes: ["token:/etc/malkus:ro"]
  networks:
    # This name has an address for each server.
    default: {aliases: [malkus]}

services:
  # Makes a random token on the first start, and ends.
  token:
    <<: *malkus
    entrypoint:
      - bash
      - -c
      - umask 077; [[ -s token ]] || od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >token
    volumes: ["token:/data"]
    network_mode: none
    healthcheck: {disable: true}

  server:
    <<: *server
    build: ../..
    ports:
      - 127.0.0.1:${MALKUS_GRPC_PORT:-50051}:50051
      - 127.0.0.1:${MALKUS_HTTP_PORT:-8080}:8080

  # Further servers. They publish no port, so there can be any number.
  replica:
    <<: *server
    scale: 0

  cli:
    <<: *malkus
    profiles: [cli]
    entrypoint: [bash, -c, 'MALKUS_TOKEN=$$(</etc/malkus/token) exec malkus "$$@"', malkus]
    environment:
      MALKUS_SERVER: dns:///malkus:50051
      # Docker gives containers the proxy in its own settings, which must not see the token.
      no_grpc_proxy: malkus
    volumes: ["token:/etc/malkus:ro"]
    healthcheck: {disable: true}

  prometheus:
    <<: *confined
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v2.53.5}
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=15d
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - metrics:/prometheus

volumes:
  token:
  metrics:
