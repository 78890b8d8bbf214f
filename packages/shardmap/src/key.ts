import { ReshardError } from "./error.ts";
import { microsOf, secondsText } from "./time.ts";

type KeyPart = string | number | bigint | Date;

/** A compound key is a list, in the order of its columns. A NULL counts as the empty text. */
export type ShardKey = KeyPart | readonly (KeyPart | null)[];

export const KEY_TYPES = ["integer", "text", "uuid", "time"] as const;
export type KeyType = (typeof KEY_TYPES)[number];

/** What joins the parts of a compound key. */
export const KEY_SEPARATOR = ":";

/** The text that is hashed: what PostgreSQL prints for the key. `types` let other spellings reach it. */
export function canonicalText(key: ShardKey, types?: readonly KeyType[]): string {
  if (typeof key !== "object" && (!types || types.length === 1)) return partText(key, types?.[0]);
  const joined = typeof key === "string" && types && types.length > 1;
  const parts: readonly unknown[] = Array.isArray(key) ? key : joined ? splitKey(key, types) : [key];
  if (parts.length === 0 || (types && parts.length !== types.length)) {
    throw invalid(`has ${parts.length} parts, and the keyspace's has ${types?.length ?? "at least 1"}`);
  }
  return parts
    .map((part, i) => (part === null && Array.isArray(key) ? "" : partText(part, types?.[i])))
    .join(KEY_SEPARATOR);
}

/** Splits a compound key. Only a text part can contain the separator, so extra ones go to the first text part. */
function splitKey(key: string, types: readonly KeyType[]): string[] {
  const parts = key.split(KEY_SEPARATOR);
  const [extra, at] = [parts.length - types.length, types.indexOf("text")];
  if (extra <= 0 || at < 0) return parts;
  return parts.toSpliced(at, extra + 1, parts.slice(at, at + extra + 1).join(KEY_SEPARATOR));
}

function partText(part: unknown, type: KeyType = "text"): string {
  if (typeof part === "string") return respell(part, type);
  if (typeof part === "bigint" || Number.isSafeInteger(part)) {
    return type === "integer" ? String(part) : respell(String(part), type);
  }
  if (type === "time" && part instanceof Date && !Number.isNaN(part.getTime())) {
    return secondsText(BigInt(part.getTime()) * 1000n);
  }
  const found = typeof part === "number" || part == null ? String(part) : `a value of type ${typeof part}`;
  throw new ReshardError(
    "invalid-key",
    `A shard key must be a string, a bigint or a safe integer, not ${found}`,
    "Pass the key as a string or a bigint. A number beyond 2^53 may already have lost digits.",
  );
}

const CANONICAL = { integer: /^(?:0|-?[1-9]\d{0,29})$/, uuid: /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/ };

function respell(text: string, type: KeyType): string {
  if (type === "text" || text === "") return text;
  if (type === "time") return respellTime(text);
  if (CANONICAL[type].test(text)) return text;
  if (type === "integer") {
    if (/^\s*[+-]?\d{1,30}\s*$/.test(text)) return BigInt(text).toString();
    throw invalid(`is ${JSON.stringify(text.slice(0, 100))}, and the keyspace's is an integer`);
  }
  const groups = /^\{?(\w{8})(\w{4})(\w{4})(\w{4})(\w{12})\}?$/.exec(text.replaceAll("-", "").toLowerCase());
  const uuid = groups?.slice(1).join("-");
  if (uuid && /^[\da-f-]+$/.test(uuid)) return uuid;
  throw invalid(`is ${JSON.stringify(text.slice(0, 100))}, and the keyspace's is a uuid`);
}

function respellTime(text: string): string {
  if (/^-?infinity$/i.test(text)) return text.startsWith("-") ? "-Infinity" : "Infinity";
  const micros = microsOf(text);
  if (micros !== undefined) return secondsText(micros);
  throw invalid(
    `is ${JSON.stringify(text.slice(0, 100))}, and the keyspace's is a date, or a time with its zone`,
  );
}

function invalid(fault: string): ReshardError {
  return new ReshardError(
    "invalid-key",
    `The shard key ${fault}`,
    "Pass the value of the tables' key column, or a list for a compound key.",
  );
}

/** A canonical text up to its first separator. */
export function firstPart(text: string): string {
  const end = text.indexOf(KEY_SEPARATOR);
  return end < 0 ? text : text.slice(0, end);
}
