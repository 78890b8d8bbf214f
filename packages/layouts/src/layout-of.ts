import type { ShardMap } from "@reshard/shardmap";
import type { Layout } from "./layout.ts";
import { rowsLayout } from "./rows/index.ts";
import { schemasLayout } from "./schemas/index.ts";

/** The layout of a keyspace. The second argument may be its map, its record or a request to register it. */
export function layoutOf(name: string, { layout, routing }: Pick<ShardMap, "layout" | "routing">): Layout {
  switch (layout.kind) {
    case "schemas":
      return schemasLayout({ name, layout, routing });
    case "rows":
      return rowsLayout({ name, layout, routing });
  }
}
