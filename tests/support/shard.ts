import { randomBytes } from "node:crypto";
import { moveNames } from "@reshard/node";
import { type Database, type Fleet, type MoveCondition, until, withSession } from "@reshard/testkit";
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
  const names = moveNames(id);
  const reach = (wanted: MoveCondition) => fleet.waitForMove(id, wanted);
  const story = (): Promise<{ kind: string; message: string }[]> => fleet.must("GET", `/moves/${id}/events`);
  return {
    id: id as string,
    names,
    reach,
    read: () => fleet.must("GET", `/moves/${id}`),
    /** Gives an operator's verb, and waits for its outcome if one is named. */
    async ask(verb: string, wanted?: MoveCondition) {
      const answer = await fleet.must("POST", `/moves/${id}/${verb}`);
      return wanted ? reach(wanted) : answer;
    },
    waitsFor: (text: string) => reach(({ progress }) => progress?.waitingFor?.includes(text)),
    /** The messages of the events of these kinds. */
    events: async (...kinds: string[]) =>
      (await story()).filter(({ kind }) => kinds.includes(kind)).map(({ message }) => message),
    /** A move stays `ready` for a moment after an event that makes it copy again, so the state alone does not tell. */
    readyAgainAfter: (cause: string) =>
      until(async () => {
        const events = await story();
        const at = events.findLastIndex(({ kind }) => kind === cause);
        return (
          at >= 0 && events.slice(at).some(({ kind, message }) => kind === "state" && message === "ready")
        );
      }),
    /** The shard's schema on the node that gave it up. */
    retired: names.retired(0),
  };
}

export type TestMove = Awaited<ReturnType<typeof startMove>>;
