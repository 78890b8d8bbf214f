import type { Drift, MigrationPreview, MigrationRun, Places } from "@reshard/contract";
import { errorLines, table, tableIfAny, tableOf } from "../print.ts";

const places = ({ count, names }: Places) =>
  count === 0 ? null : names.slice(0, 5).join(", ") + (count > 5 ? ` and ${count - 5} more` : "");

const applied = ({ progress }: MigrationRun) => progress && `${progress.done} of ${progress.total}`;

export function runLine(run: MigrationRun): string {
  const { state, progress } = run;
  if (state === "done" && progress?.total === 0) return "done: nothing was pending";
  const waiting = progress?.waitingFor ? `; waiting: ${progress.waitingFor}` : "";
  return progress ? `${state}: ${applied(run)} applied${waiting}` : state;
}

export const describeRun = (run: MigrationRun): string[] => [
  `run ${run.id} on ${run.keyspace}`,
  runLine(run),
  ...(run.error ? errorLines(run.error) : []),
];

export const describeRuns = tableOf<MigrationRun>({
  ID: "id",
  KEYSPACE: "keyspace",
  STATE: "state",
  APPLIED: applied,
  STARTED: "createdAt",
  ERROR: ({ error }) => error?.code,
});

export const describePreview = ({ pending }: MigrationPreview): string[] =>
  pending.length === 0
    ? ["Nothing is pending."]
    : table([
        ["MIGRATION", "STEPS", "PENDING ON"],
        ...pending.map(({ name, transactions, on }) => [name, transactions, places(on)]),
      ]);

export function describeDrift(drift: Drift): string[] {
  if (drift.inStep)
    return [
      `No drift: all ${drift.places} have the same definition and ${drift.migrations.length} migrations.`,
    ];
  const uneven = drift.migrations
    .map(({ name, lacking, unfinished, otherText }) => [
      name,
      ...[lacking, unfinished, otherText].map(places),
    ])
    .filter(([, ...cells]) => cells.some(Boolean));
  const unshown = drift.differing - drift.objects.length;
  return [
    ...tableIfAny(["MIGRATION", "LACKING ON", "UNFINISHED ON", "OTHER TEXT ON"], uneven),
    ...drift.objects.flatMap(({ object, variants }) => [
      object,
      ...variants.map(
        ({ definition, on }) => `  ${places(on)}: ${definition?.replace(/\s+/g, " ") ?? "missing"}`,
      ),
    ]),
    ...(unshown > 0 ? [`${unshown} more objects differ.`] : []),
  ];
}
