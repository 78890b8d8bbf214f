// Fails if importing the libraries loads any of the server.
import assert from "node:assert/strict";
import { registerHooks } from "node:module";

const loaded = [];
registerHooks({
  load(url, context, next) {
    loaded.push(url);
    return next(url, context);
  },
});
await import("reshard/router");
await import("reshard/shardmap");

const parts = loaded.flatMap((url) => /\/reshard\/dist\/(\w+\/\w+)/.exec(url)?.[1] ?? []);
assert(parts.includes("packages/router"));
assert.deepEqual(
  parts.filter((part) => !/^packages\/(router|shardmap|dial)$/.test(part)),
  [],
);
assert.deepEqual(
  loaded.filter((url) => /node_modules\/(fastify|bullmq|ioredis|drizzle-orm|commander|pino)\//.test(url)),
  [],
);
