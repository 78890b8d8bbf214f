import { countOwned } from "@reshard/node";
import type { Queryable } from "@reshard/postgres";
import type { Finding } from "@reshard/shardmap";
import { areApart, areDisjoint, carve } from "./blocks.ts";
import { readSequenceStates } from "./sequences.ts";
import type { Sharding } from "./sharding.ts";

/** The blocks that the target must be given. `theirs` is undefined unless it has tables of its own. */
export async function planBlocks(
  source: Queryable,
  target: Queryable,
  ours: Sharding,
  theirs: Sharding | undefined,
  moving: number,
) {
  const { name } = ours.keyspace;
  const sequences = await readSequenceStates(source, ours);
  const twins = new Map(
    (theirs ? await readSequenceStates(target, theirs) : []).map((twin) => [twin.name, twin]),
  );
  const [owned, serving] = [await countOwned(source, name), (await countOwned(target, name)) > 0];
  // On a node that has served nothing, a sequence is out of step by chance, and has yet to pass the values in use.
  const isSafe = serving ? areDisjoint : areApart;
  const outcomes = sequences.flatMap((sequence) => {
    const twin = twins.get(sequence.name);
    if (!sequence.shared || (twin ? isSafe(sequence, twin) : theirs)) return [];
    return { sequence, outcome: serving ? overlap(sequence.name) : carve(sequence, moving, owned) };
  });
  return {
    sequences,
    findings: outcomes.flatMap(({ outcome }) => ("code" in outcome ? outcome : [])),
    blocks: outcomes.flatMap(({ sequence, outcome }) => ("code" in outcome ? [] : { sequence, ...outcome })),
  };
}

function overlap(sequence: string): Finding {
  const message = `Both nodes can hand out the same values of sequence ${sequence}.`;
  const hint =
    "Send the keyspace's layout again (PATCH /keyspaces/:name), which gives each node a block of every new sequence.";
  return { code: "sequence-overlap", object: sequence, message, hint };
}
