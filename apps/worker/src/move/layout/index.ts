import type { Move } from "@reshard/contract";
import type { Keyspace } from "@reshard/control";
import type { Layout } from "./layout.ts";
import { referenceLayout } from "./reference/index.ts";
import { rowsLayout } from "./rows/index.ts";
import { schemasLayout } from "./schemas/index.ts";

export function layoutFor(move: Move, { name, layout, routing }: Keyspace): Layout {
  if (layout.kind === "schemas") return schemasLayout;
  return (move.kind === "reference" ? referenceLayout : rowsLayout)({ name, layout, routing });
}
