# The secrets have no defaults. docs/docker.md shows how to make them.
name: reshard

x-postgres: &postgres
  image: postgres:${POSTGRES_VERSION:-18}
  command: postgres -c wal_level=logical -c max_replication_slots=64 -c max_wal_senders=64 -c max_connections=300
  shm_size: 256mb
  environment:
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/docker.md}
    # The images' own default differs between versions, and before 18 lies in an anonymous volume.
    PGDATA: /var/lib/postgresql/cluster
  healthcheck:
    # Over TCP, as the server that runs during the first set-up listens only on its socket.
    test: pg_isready --host 127.0.0.1 --username postgres
    interval: 1s
    retries: 60

x-reshard: &reshard
  build: .
  init: true
  restart: unless-stopped
  environment:
    RESHARD_DATABASE_URL: postgres://postgres:${POSTGRES_PASSWORD:?see docs/docker.md}@control/postgres
    RESHARD_REDIS_URL: redis://:${REDIS_PASSWORD:?see docs/docker.md}@redis
    RESHARD_TOKEN: ${RESHARD_TOKEN:?see docs/docker.md}
    RESHARD_READ_TOKEN: ${RESHARD_READ_TOKEN:?see docs/docker.md}
    RESHARD_SECRET_KEY: ${RESHARD_SECRET_KEY:?see docs/docker.md}
    RESHARD_URL: http://orchestrator:7400
  depends_on:
    control: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  control:
    <<: *postgres
    ports: ["127.0.0.1:5440:5432"]
    volumes: ["control:/var/lib/postgresql"]

  pg1:
    <<: *postgres
    ports: ["127.0.0.1:5441:5432"]
    volumes: ["pg1:/var/lib/postgresql"]

  pg2:
    <<: *postgres
    ports: ["127.0.0.1:5442:5432"]
    volumes: ["pg2:/var/lib/postgresql"]

  pg3:
    <<: *postgres
    ports: ["127.0.0.1:5443:5432"]
    volumes: ["pg3:/var/lib/postgresql"]

  redis:
    image: redis:8
    # The queue only wakes workers, so nothing is saved. The password is kept off the command line.
    user: redis
    command:
      - sh
      - -c
      - echo "requirepass $$REDISCLI_AUTH" > /tmp/redis.conf && exec redis-server /tmp/redis.conf --save ""
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see docs/docker.md}
    ports: ["127.0.0.1:6440:6379"]
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 1s
      retries: 60

  orchestrator:
    <<: *reshard
    command: serve --host 0.0.0.0 --port 7400 --no-worker
    ports: ["127.0.0.1:7400:7400"]
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:7400/health').then((r) => process.exit(r.ok ? 0 : 1))"]
      interval: 2s
      retries: 30

  worker:
    <<: *reshard
    command: worker

volumes:
  control:
  pg1:
  pg2:
  pg3:
