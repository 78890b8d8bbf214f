import { isDeepStrictEqual } from "node:util";
import type { Control, Placement } from "@reshard/control";
import type { ShardMap } from "@reshard/shardmap";
import { publish } from "../keyspaces/changing.ts";
import { checkHome } from "./home.ts";
import { ownerOf, type Picture } from "./picture.ts";
import { type Problem, problem, shardList, within } from "./problem.ts";
import { checkRule } from "./rules.ts";

interface Fault {
  code: string;
  says: string;
  hint: string;
}

/** Compares each map with the nodes' ownership rows. `excused` says which shards are in a handover. */
export function checkMaps(
  control: Control,
  picture: Picture,
  excused: (keyspace: string, shard: number) => boolean,
): Problem[] {
  return picture.maps.flatMap((map) => {
    const { keyspace } = map;
    const outOfStep = checkRule(control, picture, map) ?? checkHome(control, picture, map);
    if (outOfStep) return within(keyspace, outOfStep);
    const shards = map.shards.filter(({ id }) => !excused(keyspace, id));
    const faults = shards.flatMap((placed) => {
      const fault = judge(picture, keyspace, placed);
      return fault ? [{ ...fault, id: placed.id }] : [];
    });
    const unfixable = [...Map.groupBy(faults, ({ says }) => says).values()].map((group) => {
      const { code, says, hint } = group[0] as Fault;
      const message = `For ${shardList(group.map(({ id }) => id))} of ${keyspace}, ${says}.`;
      return problem({ code, object: keyspace, message }, hint);
    });
    return within(keyspace, [...checkCurrent(control, picture, map, shards), ...unfixable]);
  });
}

function checkCurrent(control: Control, picture: Picture, map: ShardMap, placed: Placement[]): Problem[] {
  const { keyspace, version } = map;
  const shards = placed.flatMap(({ id, epoch }) => {
    const owner = ownerOf(picture, keyspace, id);
    return owner && owner.epoch > epoch ? [{ id, node: owner.site.node.name, epoch: owner.epoch }] : [];
  });
  const home = map.layout.kind === "rows" ? picture.siteOf(map.layout.home ?? "") : undefined;
  const recorded = home?.memberships.find((member) => member.keyspace.name === keyspace)?.keyspace.layout;
  const layout = recorded && !isDeepStrictEqual(recorded, map.layout) ? recorded : undefined;
  const gaps = [
    shards.length > 0 && `the nodes have later epochs of ${shardList(shards.map(({ id }) => id))}`,
    layout && "its home has another layout",
    // Every epoch took a version, so this keyspace was registered again and counts from the start.
    map.shards.some(({ epoch }) => epoch > version) && "routers may have seen later versions",
  ].filter(Boolean);
  if (gaps.length === 0) return [];
  const message = `The map of ${keyspace} is behind: ${gaps.join("; ")}.`;
  return [
    problem(
      { code: "map-behind", object: keyspace, message },
      {
        what: "Publish the map as the nodes have it, under a version that no router has seen.",
        run: () =>
          publish(control, () =>
            control.recovery.rebuildMap(keyspace, { shards, ...(layout && { layout }) }),
          ),
      },
    ),
  ];
}

/** What is wrong with a shard that a later map cannot mend. */
function judge(picture: Picture, keyspace: string, placed: Placement): Fault | undefined {
  const [top, next] = picture.rowsOf(keyspace, placed.id);
  const on = top?.site.node.name;
  if (top?.owned && next?.owned && next.epoch === top.epoch) {
    return {
      code: "ambiguous-owner",
      says: `both ${on} and ${next.site.node.name} are the owner at the same epoch`,
      hint: "One is a clone of the other. Stop its clients and take it out of the fleet; reshard cannot tell which.",
    };
  }
  if (top?.owned && (top.epoch > placed.epoch || (top.epoch === placed.epoch && on === placed.node))) return;
  const heir = top && top.epoch > placed.epoch ? top.owner : placed.node;
  if (picture.isSilent(heir)) return;
  if (!picture.siteOf(heir)) return unregistered(heir);
  return {
    code: "owner-missing",
    says: `the latest word is that ${heir} is the owner, and its own rows do not say so`,
    hint: `Node ${heir} has lost commits or is another database. Point it at the database that has them, with \`reshard node set\`.`,
  };
}

const unregistered = (node: string): Fault => ({
  code: "unregistered-node",
  says: `the owner is ${node}, which is not registered`,
  hint: `Register it under that name with \`reshard node add ${node}\`, and run the doctor again.`,
});
