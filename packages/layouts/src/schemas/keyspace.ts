import type { Routing, SchemasLayout } from "@reshard/shardmap";
import { schemaOf, shardCount } from "@reshard/shardmap";

export interface SchemasKeyspace {
  name: string;
  layout: SchemasLayout;
  routing: Routing;
}

/** Every shard's schema, by shard number. */
export function schemaNames({ layout, routing }: SchemasKeyspace): string[] {
  return Array.from({ length: shardCount(routing) }, (_, shard) => schemaOf(layout, shard));
}
