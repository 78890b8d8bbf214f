import { once } from "node:events";
import { createServer } from "node:http";

export const TOKEN = "read-token";

export const mapOf = (nodes, schemas = ["shard_0"]) => ({
  keyspace: "app",
  version: 1,
  layout: { kind: "schemas", names: schemas },
  routing: { kind: "hash", hash: "fnv1a", shards: schemas.length },
  shards: schemas.map((_, id) => ({ id, node: "a", epoch: 1 })),
  nodes,
});

/** Stands in for the orchestrator's map endpoint. */
export async function serveMap(map) {
  const waiting = new Set();
  const http = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://localhost");
    const answer = (status, body) => response.writeHead(status).end(JSON.stringify(body));
    server.requests++;
    if (server.down) return answer(503, {});
    if (request.headers.authorization !== `Bearer ${TOKEN}`) {
      return answer(401, { code: "unauthorized", message: "Wrong token", hint: "Use the read token." });
    }
    if (pathname !== `/keyspaces/${map.keyspace}/map`)
      return answer(404, { code: "unknown-keyspace", message: "None", hint: "List the keyspaces." });
    if (Number(searchParams.get("after") ?? 0) < server.map.version) return answer(200, server.map);
    waiting.add(response.on("close", () => waiting.delete(response)));
  });
  await once(http.listen(0, "127.0.0.1"), "listening");

  const server = {
    map,
    waiting,
    down: false,
    requests: 0,
    options: { url: `http://127.0.0.1:${http.address().port}`, token: TOKEN, keyspace: "app" },
    publish(change) {
      server.map = { ...server.map, ...change };
      for (const response of waiting) response.end(JSON.stringify(server.map));
      waiting.clear();
    },
    goDown() {
      server.down = true;
      http.closeAllConnections();
    },
    async [Symbol.asyncDispose]() {
      server.goDown();
      await new Promise((resolve) => http.close(resolve));
    },
  };
  return server;
}
