import { startWorkload } from "@reshard/testkit";
import type { Scene } from "./scene.ts";
import { MOVING_SHARDS } from "./sizes.ts";
import type { Step } from "./steps.ts";

const PEEK = "pg_logical_slot_peek_binary_changes";
/** Over 1,000, from which a window is read with two peeks. */
const COMMITS = 1100;

const naming = (sql: string, moveId: string) => new RegExp(`${sql}.{0,400}reshard_${moveId.slice(-12)}`, "s");

/** Where a move's stream, about to start, asks how far its slot is behind. */
export const streamStart = (moveId: string): Step => ({
  name: "stream about to start",
  on: "source",
  pattern: naming("confirmed_flush_lsn as confirmed", moveId),
  when: "before",
});

/** While the stream is held at its start, the application's writes spread over more than 16 MB of WAL. */
export async function pileUp({ rig: { bank, fleet }, source, moveId, rig, over }: Scene) {
  const node = fleet.node(source);
  const { schema, accountsAfter } = bank.shards[MOVING_SHARDS[0] as number];
  await using rush = await startWorkload(bank, { routed: 0, paceMs: 0, shards: MOVING_SHARDS });
  await rush.advance(20);
  // Each switch skips to the end of a segment of 16 MB.
  await node.query("select pg_switch_wal()");
  await node.query(`do $$ begin for i in 1 .. ${COMMITS} loop
    set local synchronous_commit = off;
    update ${schema}.accounts set balance = balance where id = ${accountsAfter} + 1 + i % ${bank.accounts};
    commit;
  end loop; end $$`);
  await node.query("select pg_switch_wal()");
  await rush.advance(20);
  await rush.stop();
  const peeked = rig.nodes[source].proxy.on(naming(PEEK, moveId)).then(() => true);
  // It counts only if the backlog is read in windows.
  return () => Promise.race([peeked, over.then(() => false)]);
}
