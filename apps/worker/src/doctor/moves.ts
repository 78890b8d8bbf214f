import type { Control, MoveRecord } from "@reshard/control";
import { type Case, hasCopy, ledgerOf, sightingOn } from "./case.ts";
import { handoversSince, stageOf } from "./course.ts";
import { catchUpFeed, close, revive, sweepAway } from "./fixes.ts";
import type { Picture } from "./picture.ts";
import { type Fix, type Problem, problem, remedied } from "./problem.ts";

/** A move that the control database takes for unfinished, and that has gone further on the nodes. */
export function checkRecord(control: Control, picture: Picture, move: Case, record: MoveRecord): Problem[] {
  if (!picture.siteOf(record.from) || !picture.siteOf(record.to)) return [];
  const gap = findGap(picture, move, record);
  if (!gap) return [];
  const message = `The record of ${record.kind === "reference" ? "feed" : "move"} ${move.id} is behind the nodes: ${gap}.`;
  const remedy =
    record.kind === "reference"
      ? catchUpFeed(control, move, record)
      : move.sightings.some(hasCopy)
        ? revive(control, picture, move, record.keyspace)
        : close(control, picture, move, record);
  return [problem({ code: "move-behind", object: move.id, message }, remedy)];
}

function findGap(picture: Picture, move: Case, record: MoveRecord): string | undefined {
  if (handoversSince(picture, record) > stageOf(record)) return "its shards have changed hands";
  const underWay = record.switchedAt ? !record.rolledBackAt : !["check", "prepare"].includes(record.phase);
  const wanted = record.kind === "shards" && (record.goal === "move" || record.goal === "rollback");
  if (underWay && wanted && ![record.from, record.to].every((node) => hasCopy(sightingOn(move, node))))
    return "it has been cleaned up";
  if (move.nextAttempt > record.attempt + 1) return "they have seen later attempts";
  const listed = new Set(
    picture.ledger.filter((entry) => entry.move === move.id).map((e) => `${e.node} ${e.kind} ${e.name}`),
  );
  const made = move.sightings.flatMap((sighting) => ledgerOf(move.id, sighting));
  return made.every((e) => listed.has(`${e.node} ${e.kind} ${e.name}`))
    ? undefined
    : "its ledger lacks entries";
}

/** What the nodes have of a move that the control database does not know, or has finished. */
export function checkOrphans(control: Control, picture: Picture, move: Case): Problem[] {
  const whose = `move ${move.id}, which the control database ${move.record ? "has finished" : "does not know"}`;
  const findings = move.sightings.flatMap(({ site, slots, publications, schemas, fences, records, tag }) => {
    const list = ({ code }: { code: string }, kind: string, names: string[]) =>
      names.map((name) => ({
        code,
        object: `${site.node.name}: ${name}`,
        message: `Node ${site.node.name} has ${kind} ${name} of ${whose}.`,
      }));
    const tables = records.map((table) => `reshard.${table}`).join(", ");
    return [
      ...list({ code: "orphan-slot" }, "slot", slots),
      ...list({ code: "orphan-publication" }, "publication", publications),
      ...list({ code: "orphan-fence" }, "the triggers", fences.length > 0 ? [`reshard_${tag}`] : []),
      ...list({ code: "orphan-schema" }, "schema", schemas),
      ...list({ code: "orphan-rows" }, "rows in", tables ? [tables] : []),
    ];
  });
  return findings.length > 0 ? [remedied(findings, orphanRemedy(control, picture, move))] : [];
}

function orphanRemedy(control: Control, picture: Picture, move: Case): Fix | string {
  if (move.keyspace !== undefined) return revive(control, picture, move, move.keyspace);
  if (!move.record && picture.silent.length > 0) return "Bring back the nodes that do not answer first.";
  const holdsData = ({ site, schemas, records }: Case["sightings"][number]) =>
    schemas.some((name) => site.filled.has(name)) || records.includes("members");
  return move.sightings.some(holdsData)
    ? "Nothing shows which shards its tables hold, or that another node has them. Save what you need and drop them by hand."
    : sweepAway(move);
}
