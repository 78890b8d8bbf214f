import { checkSharding, readSharding, type Sharding } from "@reshard/layouts";
import type { RowsKeyspace } from "@reshard/node";
import type { Queryable } from "@reshard/postgres";
import { type Finding, ReshardError, type RowsLayout } from "@reshard/shardmap";

/**
 * The node's tables under the first layout that fits them. `wanted` is the layout after the last migration,
 * so an earlier one may need classes of the present layout, or that alone.
 */
export async function readFitting(
  client: Queryable,
  keyspace: RowsKeyspace,
  wanted: RowsLayout | undefined,
): Promise<Sharding> {
  const { layout: present } = keyspace;
  let findings: Finding[] | undefined;
  for (const layout of wanted ? [wanted, merge(present, wanted), present] : [present]) {
    const sharding = await readSharding(client, { ...keyspace, layout });
    const faults = checkSharding(sharding);
    if (faults.length === 0)
      return { ...sharding, keyspace: { ...keyspace, layout: without(layout, sharding.absent) } };
    findings ??= faults;
  }
  const { code = "", message = "", hint = "" } = findings?.[0] ?? {};
  throw new ReshardError(code, message, `${hint} Give the keyspace's file to \`reshard migrate\` with -f.`, {
    findings,
  });
}

function without(layout: RowsLayout, names: string[]): RowsLayout {
  const gone = new Set(names);
  const stays = (name: string) => !gone.has(name);
  return {
    ...layout,
    tables: Object.fromEntries(Object.entries(layout.tables).filter(([name]) => stays(name))),
    reference: layout.reference?.filter(stays),
    local: layout.local?.filter(stays),
  };
}

function merge(present: RowsLayout, wanted: RowsLayout): RowsLayout {
  const { tables, reference = [], local = [] } = wanted;
  const rest = without(present, [...Object.keys(tables), ...reference, ...local]);
  return {
    ...wanted,
    tables: { ...rest.tables, ...tables },
    reference: [...(rest.reference ?? []), ...reference],
    local: [...(rest.local ?? []), ...local],
  };
}
