import type { Control } from "@reshard/control";
import type { ShardMap } from "@reshard/shardmap";
import { spreadHome, tell } from "../keyspaces/home/finish.ts";
import type { Picture } from "./picture.ts";
import { type Problem, problem } from "./problem.ts";

/** Undefined if the map and all nodes name the home that the latest handover made. */
export function checkHome(control: Control, picture: Picture, map: ShardMap): Problem[] | undefined {
  const { keyspace: name, layout } = map;
  const latest = picture.latestHomeOf(name);
  if (!latest?.homeEpoch || layout.kind !== "rows") return;
  const { home = "" } = latest.layout;
  const behind = picture.sites.filter(({ memberships }) =>
    memberships.some(({ keyspace }) => keyspace.name === name && keyspace.layout.home !== home),
  );
  const names = [...(layout.home === home ? [] : ["the map"]), ...behind.map(({ node }) => node.name)];
  if (names.length === 0) return;
  const message = `The home of ${name} was handed to ${home}, which is news to ${names.join(", ")}.`;
  const fix = {
    what: `Refuse writes to reference tables on the other nodes, take them on ${home}, and publish that.`,
    async run() {
      for (const { node } of behind) if (node.name !== home) await tell(node, latest);
      await spreadHome(control, latest);
    },
  };
  // A node that cannot be asked may know of a later handover, and one that lacks this one may still be taking writes.
  const away =
    [home, layout.home ?? ""].find((node) => picture.isSilent(node)) ?? (!picture.siteOf(home) && home);
  return [
    problem(
      { code: "home-behind", object: name, message },
      away ? `First register or bring back ${away}.` : fix,
    ),
  ];
}
