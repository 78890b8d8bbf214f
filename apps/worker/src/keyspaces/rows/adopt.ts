import type { Placement } from "@reshard/control";
import { armTables, type ClassedTable, forgetKeyspace, joinSql } from "@reshard/layouts";
import {
  atLength,
  type Client,
  readMemberships,
  readOwnership,
  recordOwner,
  withInstalled,
} from "@reshard/node";
import { findOlderSnapshots, messageOf, outlast } from "@reshard/postgres";
import { ReshardError, refuse } from "@reshard/shardmap";
import type { Adoption } from "../adoption.ts";
import { checkNeighbours, findWarnings } from "./check.ts";
import { checkRows } from "./data.ts";
import { allot, planAllotments, unallot } from "./sequences.ts";
import { type Site, surveySite, toArm } from "./site.ts";

const snapshotPatienceMs = 15_000;

/** Checks the nodes' rows and sequences against a layout whose definitions fit, and gives the way to fence them. */
export async function planAdoption(
  sites: Site[],
  home: Site,
  placements: Placement[],
  suspects: (site: Site) => ClassedTable[],
): Promise<Adoption> {
  const { allotments, findings } = await planAllotments(sites);
  refuse([...(await checkRows(sites, home, placements, suspects)), ...findings]);

  async function carryOut() {
    const undo: (() => Promise<void>)[] = [];
    try {
      for (const site of sites) {
        undo.push(() => restore(site));
        await atLength(site.node, (client) => join(client, site, placements));
      }
      for (const site of sites) {
        await atLength(site.node, (client) => armTables(client, site.sharding, site.node.name, toArm(site)));
      }
      // Arming a table waited for its writers, so this sees every row that got in before the fence.
      refuse(await checkRows(sites, home, placements, suspects));
      const latest = await planAllotments(sites);
      refuse(latest.findings);
      for (const allotment of latest.allotments) {
        await allot(allotment);
        undo.push(() => unallot(allotment));
      }
    } catch (error) {
      throw await takeBack(undo, error);
    }
  }

  const blocks = allotments.map(({ node, sequence, block }) => ({
    sequence: sequence.name,
    node: node.name,
    min: String(block.min),
    max: String(block.max),
  }));
  return {
    layout: home.sharding.keyspace.layout,
    placements,
    blocks,
    warnings: await findWarnings(home),
    carryOut,
  };
}

async function join(client: Client, site: Site, placements: Placement[]): Promise<void> {
  const { node, sharding, member } = site;
  const { name } = sharding.keyspace;
  await withInstalled(client, async () => {
    // Another keyspace may have taken one of the schemas since the survey.
    const [ownership, memberships] = [await readOwnership(client), await readMemberships(client)];
    refuse(checkNeighbours({ ...site, ownership, memberships }));
    await client.query(joinSql(sharding));
    if (member) return;
    for (const [owner, shards] of Map.groupBy(placements, (shard) => shard.node)) {
      await recordOwner(client, name, shards, { owner, owned: owner === node.name });
    }
  });
  if (member) return;

  // The fence would refuse a transaction whose snapshot cannot see the ownership rows.
  let holder: string | null = null;
  const patience = AbortSignal.timeout(snapshotPatienceMs);
  await outlast(
    () => findOlderSnapshots(client, name, [0]),
    patience,
    (who) => {
      holder = who;
    },
  ).catch((error) => {
    if (!patience.aborted) throw error;
    const message = `On node ${node.name}, ${holder} has held its snapshot for over ${snapshotPatienceMs / 1000} s.`;
    throw new ReshardError("old-snapshot", message, "Let it end, and send the request again.");
  });
}

/** Puts a node back as the survey found it. A renamed table, which the earlier layout cannot name, keeps its fence. */
async function restore(site: Site): Promise<void> {
  const { node, sharding, before } = site;
  if (!before) return atLength(node, (client) => forgetKeyspace(client, sharding.keyspace.name));
  const earlier = new Map(before.tables.map((table) => [table.oid, table]));
  const now = new Map(
    (await surveySite(node, sharding.keyspace)).sharding.tables.map((table) => [table.oid, table]),
  );
  const tables = toArm(site).flatMap((table): ClassedTable[] => {
    const fresh = now.get(table.oid);
    const wasOpen = Object.keys(table.ownTriggers).length === 0;
    const was = earlier.get(table.oid)?.class ?? (wasOpen ? { kind: "local" as const } : undefined);
    return fresh && was ? [{ ...fresh, class: was }] : [];
  });
  await atLength(node, async (client) => {
    await client.query(joinSql({ ...before, schemas: site.member?.schemas ?? before.schemas }));
    await armTables(client, before, node.name, tables);
  });
}

async function takeBack(undo: (() => Promise<void>)[], error: unknown): Promise<unknown> {
  const faults: string[] = [];
  for (const step of undo.toReversed()) await step().catch((fault) => faults.push(messageOf(fault)));
  if (faults.length === 0 || !(error instanceof ReshardError)) return error;
  const hint = `${error.hint} Part of the fence could not be taken back (${faults[0]}), and stays until the request succeeds.`;
  return new ReshardError(error.code, error.message, hint, { findings: error.findings });
}
