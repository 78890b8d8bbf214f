import type { Finding } from "../error.ts";
import type { ErrorCode } from "../error-codes.ts";
import { boundPosition, type Position, sortedRanges } from "./ranges.ts";
import type { Rule } from "./schema.ts";

const BOUND_HINTS = {
  integer: "A bound is a whole number that fits a bigint.",
  text: "Leave an open end out, or write null.",
  time: "Write a date, or a time with its zone, such as 2027-01-31T12:00:00Z.",
};
const TILE =
  'Start each range at the "to" of the one before. The lowest has no "from", and the highest no "to".';

/** Whether every key is in exactly one range. */
export function checkRanges(rule: Rule<"range">): Finding[] {
  const findings: Finding[] = [];
  const report = (code: ErrorCode, shard: number, fault: string, hint = TILE) =>
    findings.push({ code, object: `shard ${shard}`, message: `The range of shard ${shard} ${fault}`, hint });
  const at = (bound: string) => boundPosition(rule.type, bound) as Position;
  const quote = (bound: string) => JSON.stringify(bound);

  for (const [shard, { from, to }] of rule.ranges.entries()) {
    const bad = [from, to].find((bound) => bound != null && at(bound) === undefined);
    if (bad != null) report("invalid-range", shard, `has the bound ${quote(bad)}`, BOUND_HINTS[rule.type]);
    else if (from != null && to != null && at(from) >= at(to)) {
      report(
        "invalid-range",
        shard,
        `from ${quote(from)} to ${quote(to)} is empty`,
        '"to" must be above "from".',
      );
    }
  }
  if (findings.length > 0) return findings;

  // Of the ranges so far, the one that ends highest.
  let reach: { to?: string | null | undefined; shard: number } | undefined;
  for (const { from, to, shard } of sortedRanges(rule)) {
    if (!reach) {
      if (from != null) report("map-gap", shard, `is the lowest, so keys below ${quote(from)} have no shard`);
    } else if (from == null || reach.to == null || at(from) < at(reach.to)) {
      report(
        "map-overlap",
        shard,
        `overlaps that of shard ${reach.shard}${from == null ? "" : ` at ${quote(from)}`}`,
      );
    } else if (at(from) > at(reach.to)) {
      report("map-gap", shard, `leaves the keys from ${quote(reach.to)} to ${quote(from)} with no shard`);
    }
    if (!reach || (reach.to != null && (to == null || at(to) > at(reach.to)))) reach = { to, shard };
  }
  if (reach?.to != null) {
    report("map-gap", reach.shard, `is the highest, so keys from ${quote(reach.to)} on have no shard`);
  }
  return findings;
}
