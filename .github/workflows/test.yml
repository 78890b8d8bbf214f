name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  dockerized-nodes:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        postgres: [15, 18]
    env:
      POSTGRES_VERSION: ${{ matrix.postgres }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The upgrade test installs the last release from the history.
          fetch-depth: 0

      - uses: actions/setup-node@v4
        with:
          node-version: 20

      - name: Install PostgreSQL for pg_dump, and the servers that tests start themselves
        run: |
          sudo /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y
          sudo apt-get install -y postgresql-{15,16,17,18} redis-server pgbouncer

      - name: Make the secrets
        run: |
          for name in POSTGRES_PASSWORD REDIS_PASSWORD RESHARD_TOKEN RESHARD_READ_TOKEN RESHARD_SECRET_KEY; do
            value=$(openssl rand -hex 32)
            echo "::add-mask::$value"
            echo "$name=$value" >> "$GITHUB_ENV"
          done

      - name: Check that the image builds and serves
        run: |
          docker compose up --build --detach --wait
          docker compose exec -T worker pg_dump --version
          docker compose exec -T worker reshard node list
          docker compose stop orchestrator worker

      - name: Test against the Dockerized nodes
        run: |
          server="postgres://postgres:$POSTGRES_PASSWORD@127.0.0.1"
          export RESHARD_TEST_CONTROL="$server:5440/postgres"
          export RESHARD_TEST_NODES="$server:5441/postgres,$server:5442/postgres,$server:5443/postgres"
          export RESHARD_TEST_REDIS="redis://:$REDIS_PASSWORD@127.0.0.1:6440"
          export RESHARD_TEST_ALL_VERSIONS=1
          npx -y pnpm@10.34.11 test
          npx -y pnpm@10.34.11 test:full

      - run: npx -y pnpm@10.34.11 lint

      - run: npx -y pnpm@10.34.11 typecheck

      - if: failure()
        run: docker compose logs --tail 200
