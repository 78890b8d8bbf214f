import { RELATIONS, sqlState } from "@reshard/postgres";
import type { Leg } from "../../runtime/leg.ts";

const NOT_POPULATED = "55000";

/** A materialized view can be neither written to nor streamed, so the taker computes those that the giver has filled. */
export async function refreshViews({ giver, taker }: Leg, schemas: string[]): Promise<void> {
  const filled = await giver.rows<{ name: string }>(
    `select oid::regclass::text as name from (${RELATIONS}) c where relkind = 'm' and relispopulated order by oid`,
    [schemas],
  );
  // A view may read one that comes later in the list.
  for (let waiting = filled, failures = 0; waiting[0]; ) {
    const [view, ...rest] = waiting;
    try {
      await taker.rows(
        `${taker.receiverGuard}; refresh materialized view ${view.name}; analyze ${view.name}`,
      );
      [waiting, failures] = [rest, 0];
    } catch (error) {
      if (sqlState(error) !== NOT_POPULATED || ++failures > rest.length) throw error;
      waiting = [...rest, view];
    }
  }
}
