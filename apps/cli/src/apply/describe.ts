import type { Finding } from "@reshard/shardmap";
import { size } from "@reshard/units";
import { findingLines, warningLines } from "../print.ts";
import type { Diff } from "./diff.ts";
import type { Change, FieldChange } from "./steps.ts";

/** The answer of `reshard apply --json`. */
export interface Report extends Omit<Diff, "steps"> {
  changes: Change[];
  warnings: Finding[];
  /** New keyspaces that could not be tried beforehand. */
  unchecked: string[];
  applied: boolean;
}

const SIGNS = { add: "+", change: "~", remove: "-" };
const MOST_CHARACTERS = 200;

function shown(field: string, value: unknown): string {
  if (value === null) return "(none)";
  if (field === "capacity") return size(String(value));
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return field !== "url" && text.length > MOST_CHARACTERS ? `${text.slice(0, MOST_CHARACTERS)}…` : text;
}

function changeLines({ action, kind, name, fields }: Change): string[] {
  const line = ({ field, from, to }: FieldChange) =>
    `    ${field}: ${from === null ? "" : `${shown(field, from)} -> `}${shown(field, to)}`;
  const unfenced = action === "remove" && kind === "keyspace";
  return [
    `${SIGNS[action]} ${kind} ${name}`,
    ...fields.map(line),
    ...(unfenced ? ["    its data stays, and nothing will stop a write to the wrong node"] : []),
  ];
}

export function describeReport({ changes, unlisted, unchecked, warnings, findings }: Report): string[] {
  const tally = Object.keys(SIGNS).map(
    (action) => `${changes.filter((change) => change.action === action).length} to ${action}`,
  );
  return [
    ...changes.flatMap(changeLines),
    ...unlisted.map(
      ({ kind, name }) => `  ${kind} ${name} is not in the file, and stays; --prune removes it`,
    ),
    ...unchecked.map((name) => `  keyspace ${name} is checked against its nodes when it is added`),
    ...warningLines(warnings),
    ...(findings.length > 0
      ? ["The file would be refused:", ...findingLines(findings)]
      : [changes.length > 0 ? `${tally.join(", ")}.` : "Nothing to change."]),
  ];
}
