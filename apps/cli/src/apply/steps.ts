import { isDeepStrictEqual } from "node:util";
import { addressOf, type KeyspaceView, keyspaceRequest, type NodeView } from "@reshard/contract";
import type { RowsLayout } from "@reshard/shardmap";
import { describeRouting, type Finding, finding, type Layout, shardCount } from "@reshard/shardmap";
import { checked } from "../files/document.ts";
import { checkSameRouting } from "../files/keyspace.ts";
import { type DeclaredKeyspace, type DeclaredNode, SEE_DOCS, secretUrl, shownUrl } from "./cluster-file.ts";

export interface FieldChange {
  field: string;
  from: unknown;
  to: unknown;
}

/** What is shown of a change. It holds no password. */
export interface Change {
  action: "add" | "change" | "remove";
  kind: "node" | "keyspace";
  name: string;
  fields: FieldChange[];
}

/** A change and its request's body, which is made only when it is to be sent, as it may need a password. */
export interface Step {
  change: Change;
  body(): object;
}

type Fields = Record<string, unknown>;

/** The fields of `wanted` that differ. One that is undefined is not wanted otherwise, and null clears. */
export const differences = (current: Fields, wanted: Fields): FieldChange[] =>
  Object.entries(wanted)
    .map(([field, to]) => ({ field, from: current[field] ?? null, to }))
    .filter(({ from, to }) => to !== undefined && !isDeepStrictEqual(from, to));

/** What makes a node as declared. The API never shows a password, so only `passwords` sends a new one alone. */
export function nodeSteps(node: DeclaredNode, current: NodeView | undefined, passwords: boolean): Step[] {
  const { name, clientUrl, region, weight, capacity } = node;
  const fields = differences(current ?? {}, {
    url: shownUrl(node),
    clientUrl: clientUrl && addressOf(clientUrl),
    region,
    weight,
    capacity,
  });
  const resend = current && passwords && (node.passwordEnv || node.urlEnv);
  if (fields.length === 0 && !resend) return [];
  const sendsUrl = resend || fields.some(({ field }) => field === "url");
  const password = resend ? [{ field: "password", from: null, to: "(sent again)" }] : [];
  return [
    {
      change: { action: current ? "change" : "add", kind: "node", name, fields: [...fields, ...password] },
      body: () => ({
        ...(!current && { name }),
        ...Object.fromEntries(fields.map(({ field, to }) => [field, to])),
        ...(sendsUrl && { url: secretUrl(node) }),
      }),
    },
  ];
}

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
export function keyspaceSteps(keyspace: DeclaredKeyspace, current: KeyspaceView | undefined): Step[] {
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
export function conflicts({ name, layout, routing }: DeclaredKeyspace, current: KeyspaceView): Finding[] {
  const fixed = layoutChanges(current.layout, layout).find(({ field }) =>
    /^(layout|schemas|home)$/.test(field),
  );
  return [
    ...checkSameRouting(current, routing),
    ...(fixed
      ? [
          finding(
            "layout-fixed",
            name,
            `The ${fixed.field} of keyspace ${name} cannot change`,
            `Copy the layout from \`reshard keyspace show ${name} --json\`.`,
          ),
        ]
      : []),
  ];
}
