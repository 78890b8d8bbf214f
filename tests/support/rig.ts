import { isDeepStrictEqual } from "node:util";
import {
  createDatabase,
  type Database,
  type NodeOptions,
  sharedNodes,
  startFleet,
  startProxy,
  until,
} from "@reshard/testkit";
import { type Contents, quote, rowsOf } from "./judge.ts";
import { register, runIn, startMove, type TestMove, uniqueName } from "./shard.ts";

/** Sorts after the other tables, so with one connection it is copied last. */
export const LAST_TABLE = "ÿ";

/** Two nodes, the second behind a proxy, and a twin of the first that gets the same statements and never moves. */
export async function startRig(from: NodeOptions = {}, to: NodeOptions = {}) {
  await using stack = new AsyncDisposableStack();
  const [first, second] = [from.server ?? sharedNodes()[0], to.server ?? sharedNodes()[1]];
  const proxy = stack.use(await startProxy(second));
  const fleet = stack.use(await startFleet({ nodes: 0 }));
  const source = await fleet.addNode({ ...from, server: first });
  const target = await fleet.addNode({ ...to, server: second, rewriteUrl: proxy.rewriteUrl });
  const twin = stack.use(await createDatabase(first, from));
  await from.prepare?.(twin);

  async function twinned(ddl: string, schema = uniqueName("shard")) {
    const run = (owner: Database, ...scripts: string[]) =>
      Promise.all([owner, twin].map((node) => runIn(node, schema, ...scripts)));
    await run(
      source,
      `create schema if not exists ${quote(schema)}; ${ddl}; create table "${LAST_TABLE}" ()`,
    );
    const keyspace = await register(fleet, schema);
    return {
      schema,
      keyspace,
      /** Runs transactions on the shard's owner and on the twin. */
      run,
      /** Starts a move, and calls `meanwhile` when all but the last table are copied. */
      async moveUntilLastTable(meanwhile: (move: TestMove) => Promise<unknown>, options: object = {}) {
        const held = proxy.on(`copy ${quote(schema)}."${LAST_TABLE}"`, {
          before: async () => meanwhile(await starting),
        });
        const starting = startMove(fleet, keyspace, { cutover: "manual", connections: 1, ...options });
        const move = await starting;
        await Promise.race([held, move.reach("ready")]);
        return move;
      },
      /** The rows of a copy once they are the twin's, or else as they are when the wait is given up. */
      async settled(node: Database, name = schema): Promise<{ got: Contents; want: Contents }> {
        const want = await rowsOf(twin, schema);
        const look = () => rowsOf(node, name).catch(() => ({}));
        const equal = async () => isDeepStrictEqual(await look(), want);
        const got = await until(equal, { intervalMs: 200 }).then(() => want, look);
        return { got, want };
      },
    };
  }
  const owned = stack.move();
  return { fleet, proxy, source, target, twin, twinned, [Symbol.asyncDispose]: () => owned.disposeAsync() };
}

export type Rig = Awaited<ReturnType<typeof startRig>>;
