import { randomBytes } from "node:crypto";
import { type Database, type Fleet, type MoveCondition, withSession } from "@reshard/testkit";
import { quote } from "./judge.ts";

export const uniqueName = (prefix: string) => `${prefix}_${randomBytes(4).toString("hex")}`;

/** Runs each script as a transaction of its own, with the schema first on the search path. */
export function runIn(node: Database, schema: string, ...scripts: string[]): Promise<void> {
  return withSession(node.url, async (client) => {
    await client.query(`set search_path = ${quote(schema)}, extensions; set timezone = 'UTC'; set datestyle = 'ISO, MDY';
      set intervalstyle = postgres; set extra_float_digits = 3; set client_encoding = 'UTF8'`);
    for (const script of scripts)
      await client.query(script).catch((error) => {
        throw Object.assign(error, { message: `${error.message}, in: ${script.slice(0, 500)}` });
      });
  });
}

/** Registers a schema as a keyspace of one shard, and returns the keyspace's name. */
export async function register(fleet: Fleet, schema: string): Promise<string> {
  const name = uniqueName("keyspace");
  const routing = { kind: "hash", hash: "murmur3", shards: 1 };
  await fleet.must("POST", "/keyspaces", { name, layout: { kind: "schemas", names: [schema] }, routing });
  return name;
}

/** Makes a schema on a node and registers it. */
export async function createShard(fleet: Fleet, node: Database, ddl: string, schema = uniqueName("shard")) {
  await runIn(node, schema, `create schema if not exists ${quote(schema)}; ${ddl}`);
  return { schema, keyspace: await register(fleet, schema) };
}

export async function startMove(fleet: Fleet, keyspace: string, options: object = {}) {
  const { id } = await fleet.must("POST", "/moves", { keyspace, shards: [0], to: "pg2", ...options });
  const reach = (wanted: MoveCondition) => fleet.waitForMove(id, wanted, { timeoutMs: 90_000 });
  return {
    id: id as string,
    reach,
    read: () => fleet.must("GET", `/moves/${id}`),
    /** Gives an operator's verb, and waits for its outcome. */
    async ask(verb: string, wanted: MoveCondition = () => true) {
      await fleet.must("POST", `/moves/${id}/${verb}`);
      return reach(wanted);
    },
    /** The messages of the events of these kinds. */
    async events(...kinds: string[]): Promise<string[]> {
      const events: { kind: string; message: string }[] = await fleet.must("GET", `/moves/${id}/events`);
      return events.filter(({ kind }) => kinds.includes(kind)).map(({ message }) => message);
    },
    /** The shard's schema on the node that gave it up. */
    retired: `reshard_${id.slice(-12)}_retired_0`,
  };
}

export type TestMove = Awaited<ReturnType<typeof startMove>>;
