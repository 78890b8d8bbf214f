packages:
  - apps/*
  - packages/*
  - bench
  - tests
  - examples/*

catalog:
  # Exact, as packages/postgres/src/driver relies on internals. Run its tests when you raise this.
  pg: 8.23.1
  pino: ^10.4.0
  zod: ^4.6.7

allowBuilds:
  node: true
  esbuild: false
  msgpackr-extract: false

verifyDepsBeforeRun: install
