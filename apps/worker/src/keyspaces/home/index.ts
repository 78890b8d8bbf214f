import type { Control } from "@reshard/control";
import {
  carrySequences,
  checkDefinitions,
  findHomeSequences,
  readNodeTables,
  readSharding,
  recordHomeSql,
  stopDrawingSql,
} from "@reshard/layouts";
import { atLength, awaitStandbysUntil, describeStandby, moveNames } from "@reshard/node";
import { readFingerprint } from "@reshard/postgres";
import { ReshardError, refuse } from "@reshard/shardmap";
import { changeKeyspace } from "../changing.ts";
import { finishHandover, openHeir, settleHandover } from "./finish.ts";
import { type End, type Handover, keepTrying, Overrun, whilePaused } from "./pause.ts";
import { findDiffering, isAllPublished } from "./prove.ts";
import { findFeed, findHold, findObstacle, notReady } from "./ready.ts";
import { readRecord } from "./records.ts";

export type HomeOptions = Pick<Handover, "maxPauseMs" | "ignoreStandbys">;

/**
 * Makes a node that has shards of a `rows` keyspace its home. Returns how long the old home held its writers
 * in the pause that committed, or null if the node was the home already.
 */
export function handOver(control: Control, name: string, to: string, options: HomeOptions) {
  return changeKeyspace(control, name, "a change of home", async (): Promise<number | null> => {
    await finishHandover(control, name);
    await control.keyspaces.refuseChanging(name);
    const { layout, routing, shards } = await control.keyspaces.map(name);
    if (layout.kind !== "rows" || !layout.home)
      throw new ReshardError("no-home", `Keyspace ${name} has no home`, "Only the rows layout has one.");
    const [from, heir] = [await control.nodeAddress(layout.home), await control.nodeAddress(to)];
    if (to === layout.home) return null;
    if (!shards.some(({ node }) => node === to)) {
      const hint = "Move a shard there first, which brings the reference tables along.";
      throw new ReshardError("invalid-home", `Node ${to} has no shard of ${name}`, hint);
    }
    const obstacle = await findObstacle(control, name, to);
    if (obstacle) throw notReady(name, obstacle);

    const keyspace = { name, layout, routing };
    const [ours, theirs] = await Promise.all([
      readNodeTables(from, keyspace),
      readNodeTables(heir, keyspace),
    ]);
    refuse(await checkDefinitions([ours, theirs], ours));
    const feed = layout.reference?.length ? await findFeed(control, name, to) : undefined;
    const stream = feed && moveNames(feed.id).stream("forward");
    return atLength(from, (home) =>
      atLength(heir, (client) =>
        transfer(control, {
          ...options,
          stream,
          home: { node: from, client: home, sharding: ours.sharding },
          heir: { node: heir, client, sharding: theirs.sharding },
        }),
      ),
    );
  });
}

/** The old home's COMMIT, which fences its reference tables and names the heir, is the only commit point. */
async function transfer(control: Control, handover: Handover): Promise<number> {
  const { home, heir, stream = "", ignoreStandbys } = handover;
  const { keyspace, schemas } = home.sharding;
  const [name, to] = [keyspace.name, heir.node.name];
  const readShape = () => readFingerprint(home.client, { schemas, publication: stream, blocks: true });
  const shape = await readShape();
  home.sharding = await readSharding(home.client, keyspace);
  const homeEpoch = (await confirmHome(home)) + 1;
  if (stream) await prove(control, handover);

  const successor = { ...keyspace, layout: { ...keyspace.layout, home: to }, homeEpoch };
  const giveUp = recordHomeSql({ ...home.sharding, keyspace: successor }, home.node.name);
  const sequences = await findHomeSequences(home, heir);
  const lastChecks = async (deadline: number) => {
    // This process may have lost its lock on the keyspace unawares, and another may have named a home since.
    if ((await confirmHome(home)) !== homeEpoch - 1) throw notReady(name, "another change of it to end");
    if ((await readShape()) !== shape) throw notReady(name, "a change of the schema to end");
    const endSequences = await carrySequences(home.client, heir.client, sequences);
    for (const { client, node } of [home, heir]) {
      const behind = await awaitStandbysUntil(client, ignoreStandbys, deadline);
      if (behind) throw new Overrun(describeStandby(behind, node.name));
    }
    return giveUp + endSequences;
  };
  const pause = async () => {
    const hold = await findHold(control, name);
    if (hold) throw notReady(name, hold);
    return whilePaused(handover, lastChecks, stopDrawingSql(sequences));
  };
  return keepTrying(handover, async () => {
    // A holder commits its row and then looks for this, so one of the two sees the other.
    await control.homes.begin(name, to);
    const settle = () => settleHandover(control, name, to, ignoreStandbys);
    const pauseMs = await pause().catch(async (error) => {
      await settle();
      throw error;
    });
    await openHeir(home.node, heir.node, successor, ignoreStandbys);
    if (await settle()) return pauseMs;
    throw notReady(name, `${home.node.name} to settle, as it has lost a commit`);
  });
}

/** Whatever the map says, only a node that takes itself for the home can give that up. Returns its epoch. */
async function confirmHome({ client, node, sharding: { keyspace } }: End): Promise<number> {
  const known = await readRecord(client, keyspace.name);
  if (known?.layout.home === node.name) return known.homeEpoch ?? 0;
  const message = `Node ${node.name} does not have itself on record as the home of ${keyspace.name}`;
  throw new ReshardError("ownership-mismatch", message, "Run reshard doctor.");
}

async function prove(control: Control, handover: Handover): Promise<void> {
  const { home, heir } = handover;
  const [{ name }, to] = [home.sharding.keyspace, heir.node.name];
  if (!(await isAllPublished(handover))) throw notReady(name, `the reference tables to reach ${to}`);
  const differing = await findDiffering(handover);
  if (differing.length === 0) return;
  // Its successor starts by merging the home's rows in.
  const feed = await findFeed(control, name, to);
  if (feed) await control.feeds.end(feed.id);
  throw new ReshardError(
    "reference-differs",
    `Node ${to} has other rows in ${differing.join(", ")} than the home, ${home.node.name}`,
    `The home is as it was, and its rows are being copied again. Find out what wrote to them on ${to}, and ask again.`,
  );
}
