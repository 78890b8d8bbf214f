import type { LedgerEntry } from "@reshard/contract";
import type { MoveRecord } from "@reshard/control";
import { moveNames, type Trace, tagOf } from "@reshard/node";
import type { Picture, Site } from "./picture.ts";

export type Sighting = Trace & { site: Site };

/** One move, as the control database and the nodes have it. Either may have nothing. */
export interface Case {
  id: string;
  record: MoveRecord | undefined;
  sightings: Sighting[];
  /** The keyspace and shards of its copies and fences. */
  keyspace: string | undefined;
  shards: number[];
  /** Later than any that a worker can have. */
  nextAttempt: number;
}

export function gatherCases({ sites, moves, busy }: Picture): Case[] {
  const seen = Map.groupBy(
    sites.flatMap((site) => site.traces.map((trace) => ({ ...trace, site }))),
    ({ tag }) => tag,
  );
  const records = new Map(moves.map((move) => [tagOf(move.id), move]));
  const tags = new Set([...records.keys(), ...seen.keys()]);
  for (const { id } of busy) tags.delete(tagOf(id));
  return [...tags].map((tag) => {
    const [record, sightings] = [records.get(tag), seen.get(tag) ?? []];
    const held = sightings.flatMap(({ copies, fences }) => [...copies, ...fences]);
    return {
      // Only the end of an id goes into names, so any start will do.
      id: record?.id ?? sightings.find(({ id }) => id)?.id ?? `00000000-0000-4000-8000-${tag}`,
      record,
      sightings,
      keyspace: held[0]?.keyspace,
      shards: [...new Set(held.map(({ shard }) => shard))].sort((a, b) => a - b),
      nextAttempt: Math.max(record?.attempt ?? 0, ...sightings.map(({ attempt }) => attempt ?? 0)) + 1,
    };
  });
}

export const sightingOn = ({ sightings }: Case, node: string): Sighting | undefined =>
  sightings.find(({ site }) => site.node.name === node);

export const hasCopy = (sighting: Sighting | undefined): boolean => Boolean(sighting?.copies.length);

/** The entries that a worker wrote before it made what is on the node. */
export function ledgerOf(id: string, sighting: Sighting): LedgerEntry[] {
  const { slots, publications, fences, records, site } = sighting;
  const { prefix } = moveNames(id);
  const entries = (kind: LedgerEntry["kind"], names: string[] | false) =>
    (names || []).map((name) => ({ node: site.node.name, kind, name, detail: null }));
  return [
    ...entries("slot", slots),
    ...entries("publication", publications),
    ...entries("fence", fences.length > 0 && [prefix]),
    ...entries("sequence", records.includes("blocks") && [prefix]),
    ...entries("copy", records.some((table) => table !== "attempts" && table !== "blocks") && [prefix]),
  ];
}
