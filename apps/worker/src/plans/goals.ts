import type { Placing, RequestFor } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { type Finding, finding, groupMoves, ReshardError, shardNumbered, traitsOf } from "@reshard/shardmap";
import { warnOfLocalTables } from "../keyspaces/home/index.ts";
import { readUse } from "../nodes/use.ts";
import { type Outline, place } from "./outline.ts";
import { planningNodes, type Situation, type WeighedShard } from "./situation.ts";

export async function rebalance(control: Control, situation: Situation, request: Placing): Promise<Outline> {
  const { shards } = situation;
  const { moves, warnings, need } = place({
    ...request,
    shards,
    nodes: await planningNodes(control, situation, request),
  });
  const staying = shards.filter(({ must }) => must === "stay").length;
  if (staying > 0) {
    warnings.push(
      finding(
        "shards-left-alone",
        situation.map.keyspace,
        `${staying} shard(s) are in unfinished moves, or have just moved, and stay where they are.`,
      ),
    );
  }
  return { shards, moves, warnings, need, among: request.nodes };
}

export async function drain(
  control: Control,
  situation: Situation,
  request: RequestFor<"drain">,
): Promise<Outline> {
  const { name: node } = await control.nodes.get(request.node);
  const { keyspace, layout } = situation.map;
  const shards = situation.shards.map(
    (shard): WeighedShard => (shard.node === node ? { ...shard, must: "leave" } : shard),
  );
  const nodes = (await planningNodes(control, situation, request)).map((other) =>
    other.name === node ? { ...other, closed: true, limit: undefined } : other,
  );
  const { moves, warnings } = place({ ...request, shards, nodes, onlyLeaving: true });

  const isHome = traitsOf(layout).home === node;
  if (isHome) warnings.push(...warnOfLocalTables(layout));
  const arriving = (await control.moves.unfinished()).find(
    (move) => move.to === node && move.goal === "move" && !move.switchedAt,
  );
  if (arriving) {
    warnings.push(
      finding(
        "shards-arriving",
        node,
        `Move ${arriving.id} is bringing shards to ${node}, and this plan does not take them away.`,
      ),
    );
  }
  const heir = moves[0]?.to ?? shards[0]?.node;
  return {
    shards,
    moves,
    warnings: [...warnings, ...(await otherKeyspaces(control, node, keyspace, "Drain it for each of them."))],
    reserve: { node, kind: "drained", key: null },
    home: isHome ? (heir ?? null) : null,
  };
}

export async function otherKeyspaces(
  control: Control,
  node: string,
  own: string,
  hint: string,
): Promise<Finding[]> {
  const { shards, homeOf } = await readUse(control, node);
  const names = [...new Set([...shards.map(({ keyspace }) => keyspace), ...homeOf])].filter(
    (name) => name !== own,
  );
  const message = `Node ${node} also serves ${names.join(", ")}.`;
  return names.length > 0 ? [finding("other-keyspaces", node, message, hint)] : [];
}

export function shardIn({ shards, map }: Pick<Situation, "shards" | "map">, id: number): WeighedShard {
  return shardNumbered(map.keyspace, shards, id);
}

/** The operator's own moves. One whose shards are on several nodes becomes a move from each. */
export function listed(
  situation: Situation,
  moves: { shards: number[]; to: string; from?: string | undefined }[],
): Outline {
  const split = moves.flatMap(({ shards, to, from }) =>
    groupMoves(
      shards.map((id) => {
        const { node } = shardIn(situation, id);
        if (node === to) throw new ReshardError("already-owner", `Node ${to} already owns shard ${id}`);
        if (from !== undefined && from !== node)
          throw new ReshardError("map-changed", `Shard ${id} is on ${node}, not on ${from}`);
        return { id, from: node, to };
      }),
    ),
  );
  return { shards: situation.shards, moves: split, warnings: [] };
}
