import { keyspaceRequest } from "@reshard/contract";
import type { Keyspace } from "@reshard/control";
import type { RowsLayout } from "@reshard/shardmap";
import { describeRouting, type Finding, type Layout, shardCount } from "@reshard/shardmap";
import { checked } from "../files/document.ts";
import { checkSameRouting } from "../routing/same.ts";
import { differences, type FieldChange, type Step } from "./change.ts";
import { type DeclaredKeyspace, SEE_DOCS } from "./cluster-file.ts";

/** A layout as one field for each table, so that neither the order of a list nor a default makes a difference. */
function flatten(layout: Layout): Record<string, unknown> {
  switch (layout.kind) {
    case "schemas":
      return { layout: "schemas", schemas: layout.pattern ?? layout.names };
    case "rows":
      return flattenRows(layout);
  }
}

function flattenRows(layout: RowsLayout): Record<string, unknown> {
  const classes = [
    ...Object.entries(layout.tables).map(([table, rule]) =>
      typeof rule === "object" && "via" in rule
        ? [table, `via ${rule.via}${rule.columns ? ` (${rule.columns.join(", ")})` : ""}`]
        : [table, `by ${[rule].flat().join(", ")}`],
    ),
    ...(layout.reference ?? []).map((table) => [table, "reference"]),
    ...(layout.local ?? []).map((table) => [table, "local"]),
  ];
  return {
    layout: "rows",
    home: layout.home,
    policy: layout.policy || undefined,
    ...Object.fromEntries(classes.map(([table, rule]) => [`table ${table}`, rule])),
  };
}

/** A table that the file lacks leaves the layout, which the API allows only once it is dropped. */
function layoutChanges(current: Layout, wanted: Layout): FieldChange[] {
  const [before, after] = [flatten(current), flatten(wanted)];
  const gone = Object.keys(before).filter((field) => field.startsWith("table ") && !(field in after));
  const policy = "policy" in wanted && wanted.policy === false ? null : after.policy;
  return differences(before, { ...after, policy, ...Object.fromEntries(gone.map((field) => [field, null])) });
}

function addition(keyspace: DeclaredKeyspace): Step {
  const { name, layout, description, nodes, placement } = keyspace;
  const { routing } = checked(keyspace, keyspaceRequest, `the new keyspace ${name}`, SEE_DOCS);
  const rule = `${shardCount(routing)} shards by ${describeRouting(routing)}`;
  const fields = differences({}, { description, routing: rule, nodes, placement, ...flatten(layout) });
  return { change: { action: "add", kind: "keyspace", name, fields }, body: () => keyspace };
}

/** What makes a keyspace as declared. Its `nodes` and `placement` count only once: after that, moves decide. */
export function keyspaceSteps(keyspace: DeclaredKeyspace, current: Keyspace | undefined): Step[] {
  if (!current) return [addition(keyspace)];
  const { name, layout, description } = keyspace;
  const inLayout = layoutChanges(current.layout, layout);
  const fields = [...differences(current, { description }), ...inLayout];
  if (fields.length === 0) return [];
  const policy = "policy" in current.layout ? current.layout.policy : undefined;
  const body = () => ({ description, ...(inLayout.length > 0 && { layout: { policy, ...layout } }) });
  return [{ change: { action: "change", kind: "keyspace", name, fields }, body }];
}

/** What the file asks of a registered keyspace that no request can do. */
export function conflicts({ name, layout, routing }: DeclaredKeyspace, current: Keyspace): Finding[] {
  const fixed = layoutChanges(current.layout, layout).find(({ field }) =>
    /^(layout|schemas|home)$/.test(field),
  );
  return [
    ...checkSameRouting(current, routing),
    ...(fixed
      ? [
          {
            code: "layout-fixed",
            object: name,
            message: `The ${fixed.field} of keyspace ${name} cannot change`,
            hint: `Copy the layout from \`reshard keyspace show ${name} --json\`.`,
          },
        ]
      : []),
  ];
}
