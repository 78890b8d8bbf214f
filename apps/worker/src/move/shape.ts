import { readFingerprint, type SchemaObject } from "@reshard/postgres";
import type { Survey } from "./layout/layout.ts";
import { Restart } from "./runtime/faults.ts";
import type { Stream } from "./runtime/stream.ts";

/** The shards' definition at one fingerprint. When that changes, the attempt ends and the next reads it anew. */
export interface Shape extends Survey {
  fingerprint: string;
  /** What the target still lacks after the rows are in. */
  unbuilt: SchemaObject[];
  /** The target holds indexes and constraints from an earlier attempt. */
  partlyBuilt: boolean;
}

export function schemaChanged(): Restart {
  return new Restart("the schema changed");
}

export async function confirmShape(
  stream: Stream,
  shape: Pick<Shape, "fingerprint" | "subject">,
): Promise<void> {
  const now = await stream.source.use((client) => readFingerprint(client, shape.subject));
  if (now !== shape.fingerprint) throw schemaChanged();
}
