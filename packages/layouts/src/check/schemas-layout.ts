import { schemaShards } from "@reshard/node";
import { ident, readAccess, readDependencies, readTables } from "@reshard/postgres";
import type { SchemasLayout } from "@reshard/shardmap";
import type { Examination, Survey } from "./request.ts";
import { checkShape } from "./shape.ts";
import { checkHeldExtensions } from "./source.ts";
import { checkVacancy } from "./target.ts";

export async function surveySchemas(
  { request, source, target }: Examination,
  layout: SchemasLayout,
): Promise<Survey> {
  const shards = schemaShards(layout, request.shards);
  const schemas = shards.map((shard) => shard.schema);
  const tables = await readTables(source, schemas);
  const { crossings, extensions } = await readDependencies(source, schemas);
  const present = new Set((await readAccess(source, schemas)).map(({ schema }) => schema));
  const findings = [
    ...schemas
      .filter((schema) => !present.has(schema))
      .map((schema) => ({
        code: "schema-missing",
        object: schema,
        message: `Schema ${ident(schema)} does not exist on node ${request.source.name}.`,
        hint: "Restore the schema, or create it empty.",
      })),
    ...checkShape(tables, crossings),
    ...(await checkHeldExtensions(source, schemas, extensions)),
    ...(await checkVacancy(target, request.target.name, request.keyspace, shards)),
  ];
  return { schemas, tables, findings, warnings: [], builds: "in new schemas", share: 1 };
}
