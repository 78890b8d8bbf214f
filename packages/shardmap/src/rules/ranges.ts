import { firstPart } from "../key.ts";
import { microsOf } from "../time.ts";
import type { Rule } from "./schema.ts";

type RangeType = Rule<"range">["type"];
/** A bound of a range, in a form in which the bounds of one rule compare with `<`. An open end is an infinite number. */
export type Position = bigint | string | number;

/** JavaScript compares UTF-16 units. With the surrogates moved to the top, that is the order of UTF-8 bytes. */
const sortable = (text: string) =>
  /[\ud800-\uffff]/.test(text)
    ? text.toWellFormed().replace(/[\ud800-\uffff]/g, (unit) => {
        const code = unit.charCodeAt(0);
        return String.fromCharCode(code < 0xe000 ? code + 0x2000 : code - 0x800);
      })
    : text;

/** Undefined if the bound is no value of the type. */
export function boundPosition(type: RangeType, bound: string): Position | undefined {
  if (type === "text") return bound === "" ? undefined : sortable(bound);
  const value = type === "time" ? microsOf(bound) : /^-?\d{1,19}$/.test(bound) ? BigInt(bound) : undefined;
  // The lowest bigint is where a node puts a NULL key.
  return value !== undefined && value > -(2n ** 63n) && value < 2n ** 63n ? value : undefined;
}

/** Where a key's canonical text lies. A NULL key is below every bound. */
export function keyPosition(type: RangeType, text: string): Position {
  if (type === "text") return sortable(text);
  const part = firstPart(text);
  if (part === "") return -Infinity;
  return part.endsWith("Infinity") ? Number(part) : BigInt(type === "time" ? part.replace(".", "") : part);
}

/** The ranges from the lowest to the highest. `start` is undefined for one that is open below. */
export function sortedRanges({ type, ranges }: Rule<"range">) {
  return ranges
    .map(({ from, to }, shard) => ({
      from,
      to,
      shard,
      start: from == null ? undefined : boundPosition(type, from),
    }))
    .sort(({ start: a }, { start: b }) =>
      a === b ? 0 : a === undefined || (b !== undefined && a < b) ? -1 : 1,
    );
}
