import { join } from "node:path";
import { CLI, makeScratch, startChild, startPgBouncer, until, withSession } from "@reshard/testkit";
import pg from "pg";

/** Registers a keyspace with one shard for each schema, all on pg1. Each has a table `t` with the shard's number. */
export async function addKeyspace(fleet, name, schemas = [`${name}_a`, `${name}_b`]) {
  for (const [shard, schema] of schemas.map((schema) => pg.escapeIdentifier(schema)).entries()) {
    await fleet.node("pg1").query(`create schema ${schema};
      create table ${schema}.t (id int primary key); insert into ${schema}.t values (${shard})`);
  }
  await fleet.must("POST", "/keyspaces", {
    name,
    layout: { kind: "schemas", names: schemas },
    routing: { kind: "hash", hash: "fnv1a", shards: schemas.length },
  });
}

/** A PgBouncer, and the way to start sidecars beside it. The fleet's nodes must have one password. */
export async function startBouncer(stack, fleet, keyspace, settings = {}) {
  const bouncer = stack.use(await startPgBouncer({ target: fleet.node("pg1").url, settings }));
  const scratch = stack.use(makeScratch("sidecar"));
  let started = 0;

  async function launch(args = [], env = {}) {
    const usual = ["--keyspace", keyspace, "--file", bouncer.includedFile, "--url-env", "CONSOLE"];
    const child = await startChild(process.execPath, [CLI, "pgbouncer", ...usual, ...args], {
      env: {
        ...process.env,
        RESHARD_URL: fleet.url,
        RESHARD_TOKEN: fleet.token,
        CONSOLE: bouncer.adminUrl,
        ...env,
      },
      logFile: join(scratch.path, String(started++)),
    });
    stack.defer(() => child.stop("SIGKILL"));
    return child;
  }
  const paused = async () =>
    (await bouncer.admin("show databases")).filter((row) => row.paused).map((row) => row.name);

  return {
    ...bouncer,
    launch,
    async sidecar(...args) {
      const child = await launch(args);
      await child.waitForLog(/"msg":"ready"/);
      return child;
    },
    paused,
    untilPaused: () => until(async () => (await paused()).length > 0, { intervalMs: 20 }),
    ask: (shard, sql) =>
      withSession(bouncer.urlOf(`${keyspace}_${shard}`), async (client) => (await client.query(sql)).rows),
    async connect(shard) {
      const client = new pg.Client(bouncer.urlOf(`${keyspace}_${shard}`)).on("error", () => {});
      await client.connect();
      stack.defer(() => client.end());
      return client;
    },
  };
}
