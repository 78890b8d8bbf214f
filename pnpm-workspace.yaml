packages:
  - apps/*
  - packages/*
  - bench
  - packaging
  - tests
  - examples/*

catalog:
  # Exact, as packages/postgres/src/driver relies on internals. Run its tests when you raise this.
  pg: 8.23.1
  pino: ^10.4.0
  rolldown: ^1.6.0
  zod: ^4.6.7

allowBuilds:
  node: true
  "@scarf/scarf": false
  core-js: false
  esbuild: false
  msgpackr-extract: false

verifyDepsBeforeRun: install
