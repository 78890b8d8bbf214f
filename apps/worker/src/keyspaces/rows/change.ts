import type { Control } from "@reshard/control";
import { checkUnfencedTables, isTravelling, labelOf } from "@reshard/layouts";
import { atLength, cannotConnect, type RowsKeyspace } from "@reshard/node";
import { type Finding, ReshardError, type RowsLayout, refuse, validateLayout } from "@reshard/shardmap";
import { changeKeyspace, publish } from "../changing.ts";
import { checkHomeRecords } from "../home/records.ts";
import { planAdoption } from "./adopt.ts";
import { checkDefinitions } from "./check.ts";
import { compareClasses, type Site, settled, surveySite, unguarded } from "./site.ts";

/** Gives a keyspace a new layout, as after a migration. */
export function changeLayout(control: Control, name: string, wanted: RowsLayout): Promise<void> {
  return changeKeyspace(control, name, "a change of layout", () => adoptLayout(control, name, wanted));
}

async function adoptLayout(control: Control, name: string, wanted: RowsLayout): Promise<void> {
  const moves = await control.moves.unfinished(name);
  await control.keyspaces.refuseChanging(name);
  const map = await control.keyspaces.map(name);
  const { layout, routing, shards } = map;
  if (layout.kind !== "rows") {
    const hint = "Only a keyspace of the rows layout takes a new one.";
    throw new ReshardError("layout-fixed", `Keyspace ${name} has the schemas layout`, hint);
  }
  if (wanted.home && wanted.home !== layout.home) {
    const hint = 'Leave "home" out. To change it, run `reshard keyspace home`.';
    throw new ReshardError(
      "layout-fixed",
      `The home of ${name} is ${layout.home}, and a new layout cannot change that`,
      hint,
    );
  }

  const published = { name, routing, layout };
  const needed = new Set([
    layout.home,
    ...shards.map(({ node }) => node),
    ...moves.flatMap(({ from, to }) => [from, to]),
  ]);
  const found = await surveyMembers(control, { ...published, layout: wanted }, published, needed);
  const { keyTypes } = found.find(({ node }) => node.name === layout.home)?.sharding ?? {};
  const keyspace = { name, routing, layout: { ...wanted, home: layout.home, keyTypes } };
  const sites = found.map((site) => settled(site, keyspace));
  const home = sites.find(({ node }) => node.name === layout.home);
  if (!home) {
    throw new ReshardError(
      "ownership-mismatch",
      `Node ${layout.home} has no record of keyspace ${name}`,
      "Run reshard doctor.",
    );
  }

  refuse([
    ...(await checkHomeRecords(map, [home.node])),
    ...(await checkDefinitions(sites, home)),
    ...validateLayout(keyspace.layout, routing),
    ...checkDropped(home),
    ...(moves[0] ? checkSteady(home, moves[0].id) : []),
  ]);
  const adoption = await planAdoption(sites, home, shards, unguarded);
  // That has read the new tables, but not the new partitions of old ones.
  for (const { node, sharding } of sites)
    refuse(await atLength(node, (client) => checkUnfencedTables(client, node.name, sharding)));
  await adoption.carryOut();
  await publish(control, () => control.keyspaces.setLayout(name, keyspace.layout));
  await control.feeds.align(name);
}

/** A node that is being founded gets its tables and fence from its move. */
async function surveyMembers(
  control: Control,
  keyspace: RowsKeyspace,
  published: RowsKeyspace,
  needed: Set<string | undefined>,
): Promise<Site[]> {
  const surveys = (await control.nodes.addresses()).map((node) =>
    surveySite(node, keyspace, published).catch((error) =>
      cannotConnect(error) && !needed.has(node.name) ? [] : Promise.reject(error),
    ),
  );
  return (await Promise.all(surveys)).flat().filter(({ member }) => member && !member.founder);
}

/** A schema that left the layout would keep its fence, with nothing to say so. */
function checkDropped({ sharding, before }: Site): Finding[] {
  return (before?.tables ?? [])
    .filter((table) => isTravelling(table) && !sharding.schemas.includes(table.schema))
    .map((table) => ({
      code: "unclassified-table",
      object: labelOf(table),
      message: `Table ${labelOf(table)} is in the keyspace, and not in the new layout.`,
      hint: 'Drop the table first, or list it under "local".',
    }));
}

/** An unfinished move has planned with the classes and schemas as they were, and its cleanup would go by the new. */
function checkSteady(home: Site, move: string): Finding[] {
  const newcomers = home.sharding.tables.filter(({ schema }) => !home.before?.schemas.includes(schema));
  return [...compareClasses(home).changed, ...newcomers].map((table) => ({
    code: "keyspace-in-use",
    object: labelOf(table),
    message: `${labelOf(table)} cannot change its class, or bring a new schema, while move ${move} is unfinished.`,
    hint: "Finish or cancel that move first.",
  }));
}
