packages:
  - apps/*
  - packages/*
  - bench
  - tests
  - examples/*

catalog:
  pg: ^8.23.1
  pino: ^10.4.0
  zod: ^4.6.7

allowBuilds:
  node: true
  esbuild: false
  msgpackr-extract: false

verifyDepsBeforeRun: install
