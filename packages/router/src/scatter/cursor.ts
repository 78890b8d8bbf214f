import { createHash } from "node:crypto";
import { ReshardError } from "@reshard/shardmap";
import { parseJson } from "@reshard/shardmap/json";
import { z } from "zod";
import type { Term } from "./order.ts";
import type { Texts } from "./typed.ts";

const nameOf = (terms: Term[]) =>
  createHash("sha256").update(JSON.stringify(terms)).digest("base64url").slice(0, 8);

/** Holds a row's sort values and no shard, so it outlives moves and changes of rule. */
export function writeCursor(terms: Term[], values: Texts): string {
  return Buffer.from(JSON.stringify([nameOf(terms), values])).toString("base64url");
}

export function readCursor(terms: Term[], cursor: string): Texts {
  const schema = z.tuple([z.literal(nameOf(terms)), z.array(z.string().nullable()).length(terms.length)]);
  const { data } = schema.safeParse(parseJson(Buffer.from(cursor, "base64url").toString()));
  if (data) return data[1];
  const hint = "Pass the `next` of the page before, with the same orderBy.";
  throw new ReshardError("invalid-cursor", "This is not a cursor of this order", hint);
}
