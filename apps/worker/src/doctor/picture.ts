import type { Control, MoveRecord } from "@reshard/control";
import {
  blame,
  type Client,
  type Membership,
  type Ownership,
  type RowsKeyspace,
  readMemberships,
  readOwnership,
  readTraces,
  type Trace,
  upgradeNode,
} from "@reshard/node";
import { findSchemas, type NodeAddress, transaction, withClient } from "@reshard/postgres";
import { type Finding, ReshardError } from "@reshard/shardmap";

const surveyWithinMs = 10_000;

export interface Site {
  node: NodeAddress;
  ownership: Ownership[];
  memberships: Membership[];
  traces: Trace[];
  /** Of the schemas that the node does not own, those that are neither empty nor tombstones. */
  filled: Set<string>;
}

/** An ownership row, with the node that has it. */
export type Row = Ownership & { site: Site };
export type Picture = Awaited<ReturnType<typeof takePicture>>;

/** The nodes cannot be read at one instant, so the moves are read on both sides of them. */
export async function takePicture(control: Control) {
  const before = new Map((await control.recovery.unfinished()).map((move) => [move.id, move]));
  const earlierLedger = await control.recovery.ledgers();
  const silent: Finding[] = [];
  const surveys = (await control.nodes.addresses()).map((node) =>
    withClient(node, (client) => upgradeNode(client).then(() => survey(client, node)), {
      signal: AbortSignal.timeout(surveyWithinMs),
    })
      .catch(blame(node.name))
      .catch((error) => {
        if (!(error instanceof ReshardError)) throw error;
        silent.push({ code: error.code, object: node.name, message: error.message, hint: error.hint });
        return [];
      }),
  );
  const surveyed = (await Promise.all(surveys)).flat();
  const byHomeEpoch = surveyed
    .flatMap(({ memberships }) => memberships.flatMap((member) => (member.founder ? [] : member.keyspace)))
    .toReversed()
    .sort((a, b) => (a.homeEpoch ?? 0) - (b.homeEpoch ?? 0));
  const latest = new Map(
    byHomeEpoch
      .toSorted((a, b) => (a.generation ?? 1) - (b.generation ?? 1))
      .map((keyspace) => [keyspace.name, keyspace]),
  );
  const sites = surveyed.map((site) => withoutOutdated(site, latest));
  const ledger = [...earlierLedger, ...(await control.recovery.ledgers())];
  const tagged = await control.recovery.tagged(sites.flatMap(({ traces }) => traces.map(({ tag }) => tag)));
  const after = new Map((await control.recovery.unfinished()).map((move) => [move.id, move]));
  const moves = [
    ...new Map([...before, ...tagged.map((move) => [move.id, move] as const), ...after]).values(),
  ];
  const keyspaces = await control.keyspaces.list();
  const maps = await Promise.all(keyspaces.map(({ name }) => control.keyspaces.map(name)));
  const rows = sites.flatMap((site) => site.ownership.map((row): Row => ({ ...row, site })));
  const byShard = Map.groupBy(
    rows.toSorted((a, b) => b.epoch - a.epoch || Number(b.owned) - Number(a.owned)),
    (row) => `${row.shard} ${row.keyspace}`,
  );
  return {
    sites,
    silent,
    maps,
    moves,
    ledger,
    /** The moves that are committing, or went on while the nodes were read. Nothing can be said of them. */
    busy: moves.filter(
      ({ id }) => after.get(id)?.inDoubt || statusOf(before.get(id)) !== statusOf(after.get(id)),
    ),
    /** A keyspace of the rows layout, as a node with its latest rule has it. */
    latestOf: (name: string) => latest.get(name),
    latestHomeOf: (name: string) => byHomeEpoch.findLast((keyspace) => keyspace.name === name),
    isChanging: (name: string) => keyspaces.some((one) => one.name === name && (one.changing || one.heir)),
    siteOf: (name: string) => sites.find(({ node }) => node.name === name),
    isSilent: (name: string) => silent.some(({ object }) => object === name),
    /** The latest epoch first, and within it the owner. */
    rowsOf: (keyspace: string, shard: number) => byShard.get(`${shard} ${keyspace}`) ?? [],
  };
}

/** Under an older rule a shard's number means other keys, so such rows cannot be compared with the rest. */
function withoutOutdated(site: Site, latest: Map<string, RowsKeyspace>): Site {
  const outdated = site.memberships.flatMap(({ keyspace: { name, generation = 1 } }) =>
    generation < (latest.get(name)?.generation ?? 1) ? name : [],
  );
  return { ...site, ownership: site.ownership.filter(({ keyspace }) => !outdated.includes(keyspace)) };
}

const statusOf = (move?: MoveRecord) =>
  String(move && [move.goal, move.phase, move.inDoubt, move.switchedAt, move.rolledBackAt]);

function survey(client: Client, node: NodeAddress): Promise<Site> {
  const read = async () => {
    const [ownership, traces] = [await readOwnership(client), await readTraces(client)];
    const schemas = await findSchemas(client, [
      ...ownership.flatMap((row) => (row.owned ? [] : (row.schema ?? []))),
      ...traces.flatMap((trace) => trace.schemas),
    ]);
    const filled = schemas.filter((schema) => schema.holdsObjects && !schema.tombstone);
    const memberships = await readMemberships(client);
    return { node, ownership, traces, memberships, filled: new Set(filled.map(({ name }) => name)) };
  };
  return transaction(client, read, { begin: "begin isolation level repeatable read read only" });
}

/** The row of the shard's one owner at the latest epoch that any node knows. */
export function ownerOf(picture: Picture, keyspace: string, shard: number): Row | undefined {
  const [top, next] = picture.rowsOf(keyspace, shard);
  return top?.owned && !(next?.owned && next.epoch === top.epoch) ? top : undefined;
}
