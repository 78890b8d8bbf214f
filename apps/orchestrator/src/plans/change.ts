import type { Control, Plan } from "@reshard/control";
import { reshape } from "../keyspaces/reshape/index.ts";
import { changeLayout } from "../keyspaces/rows/change.ts";

/** Makes the plan's one step that is no move. It may be repeated. */
export async function makeChange(control: Control, { keyspace, blueprint }: Plan): Promise<void> {
  const { home, change, generation } = blueprint;
  if (change) await reshape(control, keyspace, change.rule, generation);
  if (home) await control.exclusively(() => rehome(control, keyspace, home));
}

/** With no reference or local tables, a home is only the node that the others' tables are compared with. */
async function rehome(control: Control, keyspace: string, home: string): Promise<void> {
  const { layout, shards } = await control.keyspaces.map(keyspace);
  if (layout.kind !== "rows" || layout.reference?.length || layout.local?.length) return;
  if (!shards.some(({ node }) => node === home)) return;
  if (layout.home !== home) await control.keyspaces.setLayout(keyspace, { ...layout, home });
  await changeLayout(control, keyspace, { ...layout, home });
}
