#!/usr/bin/env node
// The installed `reshard` command. The source is written for Node 24; the bundler lowers its syntax for older ones.
if (Number.parseInt(process.versions.node, 10) < 24) await import("./polyfills.ts");
await import("../../apps/cli/src/main.ts");
