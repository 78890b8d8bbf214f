import { atLength, depose } from "@reshard/node";
import { ownerOf, type Picture, type Row } from "./picture.ts";
import { type Problem, problem, shardList } from "./problem.ts";

const nameOf = (row: Row) => row.site.node.name;

/** Nodes that claim a shard which another has at a later epoch. */
export function checkClaims(picture: Picture): Problem[] {
  return picture.sites.flatMap((site) => {
    const lost = site.ownership.flatMap((stale) => {
      const owner = ownerOf(picture, stale.keyspace, stale.shard);
      return stale.owned && owner && owner.epoch > stale.epoch ? [{ stale, owner }] : [];
    });
    const groups = Map.groupBy(lost, ({ owner }) => `${owner.keyspace}, which ${nameOf(owner)} owns`);
    return [...groups].map(([whose, group]) => {
      const shards = shardList(group.map(({ stale }) => stale.shard));
      const twoOwners = problem(
        {
          code: "two-owners",
          object: site.node.name,
          message: `Node ${site.node.name} accepts writes to ${shards} of ${whose} at a later epoch (${group[0]?.owner.epoch}).`,
        },
        {
          what: `Fence ${shards} on ${site.node.name}. Its data stays, and may hold writes that the owner lacks.`,
          run: () =>
            atLength(site.node, async (client) => {
              for (const { stale, owner } of group) await depose(client, stale, nameOf(owner), owner.epoch);
            }),
        },
      );
      return { ...twoOwners, keyspace: group[0]?.owner.keyspace };
    });
  });
}

/** Data under a shard's name on a node that neither owns the shard nor has it in a move. */
export function checkStaleCopies({ sites }: Picture): Problem[] {
  return sites.flatMap(({ node, ownership, traces, filled }) => {
    const copies = traces.flatMap((trace) => trace.copies);
    return ownership
      .filter((row) => !row.owned && row.schema !== null && filled.has(row.schema))
      .filter(
        (row) => !copies.some(({ keyspace, shard }) => keyspace === row.keyspace && shard === row.shard),
      )
      .map(({ schema, shard, keyspace, owner }) => ({
        keyspace,
        ...problem(
          {
            code: "stale-copy",
            object: `${node.name}: ${schema}`,
            message: `Schema ${schema} on ${node.name} holds objects, but shard ${shard} of ${keyspace} belongs to ${owner}.`,
          },
          "It may hold writes that the owner lacks. Save what you need, then drop or rename the schema.",
        ),
      }));
  });
}
