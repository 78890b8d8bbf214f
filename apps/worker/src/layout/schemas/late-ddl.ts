import { findTransactions, literal, outlast } from "@reshard/postgres";
import type { Attempt } from "../../runtime/attempt.ts";
import type { Leg } from "../../runtime/leg.ts";
import type { NodeLink } from "../../runtime/node-link.ts";

// A transaction that was open at the commit point can still have the old copy's names in its cache, and GRANT takes
// no lock that would refresh them. Only an event trigger can refuse that, so it is also looked for afterwards.

const MOST_NAMED = 20;

/** From here on the old copy's catalog rows may be changed by reshard itself, and tell nothing. */
export function stopLookingSql({ move }: Attempt): string {
  return `update reshard.streams set held_by = null where move = ${literal(move.id)} and held_by is not null`;
}

/** Reports, once, the objects of the old copy that were made or changed after its cutover. */
export async function reportLateDdl(attempt: Attempt, node: NodeLink): Promise<void> {
  const changed = await node.rows<{ object: string }>(
    "select object from reshard.changed_since_cutover($1) object order by 1 limit $2",
    [attempt.move.id, MOST_NAMED],
  );
  if (changed.length === 0) return;
  await attempt.lease.event(
    "late-ddl",
    `DDL or a grant reached the old copy on ${node.name} after the cutover, and is not on ${attempt.owner.name}: ` +
      `${changed.map(({ object }) => object).join(", ")}. Run it again there.`,
  );
  await node.change(stopLookingSql(attempt));
}

/** Looks now, and again once every transaction that is open on the old owner has ended. */
export async function watchForLateDdl(leg: Leg): Promise<void> {
  const { attempt, taker, signal, id } = leg;
  if (
    (await taker.rows(`select from reshard.streams where move = ${id} and held_by is not null`)).length === 0
  )
    return;
  await reportLateDdl(attempt, taker);
  const lookAgain = async () => {
    await outlast(
      () => taker.use(findTransactions),
      signal,
      () => {},
    );
    await reportLateDdl(attempt, taker);
  };
  leg.background(lookAgain());
}
