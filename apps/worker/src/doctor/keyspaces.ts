import type { Control } from "@reshard/control";
import { shardCount } from "@reshard/shardmap";
import { publish } from "../keyspaces/changing.ts";
import type { Picture } from "./picture.ts";
import { type Fix, type Problem, problem, within } from "./problem.ts";
import { checkLaggards, ownersOf } from "./rules.ts";

/** Keyspaces that the nodes have and the control database lacks. */
export function checkKeyspaces(control: Control, picture: Picture): Problem[] {
  const names = new Set(picture.sites.flatMap((site) => site.ownership.map((row) => row.keyspace)));
  for (const { keyspace } of picture.maps) names.delete(keyspace);
  return [...names].flatMap((name) =>
    within(name, [
      ...checkLaggards(picture, name),
      problem(
        {
          code: "unregistered-keyspace",
          object: name,
          message: `The nodes hold shards of keyspace ${name}, which is not registered.`,
        },
        remedy(control, picture, name),
      ),
    ]),
  );
}

function remedy(control: Control, picture: Picture, name: string): Fix | string {
  const rows = picture.sites.flatMap((site) => site.ownership.filter((row) => row.keyspace === name));
  const definition = picture.latestOf(name);
  const count = definition
    ? shardCount(definition.routing)
    : rows.reduce((most, row) => Math.max(most, row.shard + 1), 0);
  const ids = Array.from({ length: count }, (_, id) => id);
  const named = [...ids.map((id) => picture.rowsOf(name, id)[0]?.owner), definition?.layout.home];
  const missing = new Set(named.filter((node) => node && !picture.siteOf(node)));
  const first = missing.size > 0 ? `First register or bring back: ${[...missing].join(", ")}. ` : "";
  if (!definition) {
    const schemas = ids.slice(0, 20).map((id) => picture.rowsOf(name, id)[0]?.schema ?? "?");
    return `${first}Register it with \`reshard keyspace add\`, with the routing that it had, which the nodes do not record. They know ${count} shards: ${schemas.join(", ")}${count > 20 ? ", …" : ""}.`;
  }
  const shards = ownersOf(picture, definition);
  if (first || shards.length < count) return `${first}Once each shard has one owner, --fix registers it.`;
  return {
    what: "Register it with the layout, routing and owners that the nodes have on record.",
    run: () => publish(control, () => control.recovery.restoreKeyspace(definition, shards)),
  };
}
