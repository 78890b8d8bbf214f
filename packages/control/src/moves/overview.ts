import type { Move, Phase, State } from "@reshard/contract";
import { sql } from "drizzle-orm";
import { Store } from "../database.ts";
import { events, moves } from "../schema/moves.ts";
import { held } from "./rows.ts";

export type Standing = {
  kind: Move["kind"];
  keyspace: string;
  to: string;
  state: State;
  phase: Phase;
  held: boolean;
  faulty: boolean;
  mismatched: boolean;
  throttled: boolean;
  /** Since it entered the phase, or since it was last stopped or told what to do. */
  phaseSeconds: number;
  bytes: number;
  totalBytes: number;
  lagBytes: number;
};

export class Overview extends Store {
  /**
   * How each unfinished move and reference stream stands, without the long lists in its row. The verification is searched
   * as text, as it quotes users' keys and `->>` refuses some strings.
   */
  async standings(): Promise<Standing[]> {
    const { rows } = await this.db.sql.execute<Standing>(sql`
      select kind, keyspace, to_node as "to", state, phase, ${held} as held,
        error is not null as faulty,
        repaired or coalesce(strpos(verification::text, '"ok":false') > 0, false) as mismatched,
        progress ->> 'throttled' is not null as throttled,
        extract(epoch from clock_timestamp() - coalesce(
          (select e.at from ${events} e where e.move = ${moves.id} and e.kind in ('phase', 'state', 'operator')
           order by e.id desc limit 1),
          created_at))::float8 as "phaseSeconds",
        coalesce((progress ->> 'bytes')::float8, 0) as bytes,
        coalesce((progress ->> 'totalBytes')::float8, 0) as "totalBytes",
        coalesce((progress ->> 'lagBytes')::float8, 0) as "lagBytes"
      from ${moves} where finished_at is null`);
    return rows;
  }
}
