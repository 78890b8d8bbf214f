import { isDeepStrictEqual } from "node:util";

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
