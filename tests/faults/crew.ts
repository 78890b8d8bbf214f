import type { Child, Fleet } from "@reshard/testkit";
import type pg from "pg";

/** A lease's holder keeps an advisory lock on its key. */
const HOLDER = `
  select application_name as name from reshard_control.moves
  join pg_locks on locktype = 'advisory' and mode = 'ExclusiveLock' and lease_key = (classid::bigint << 32 | objid::bigint)
  join pg_stat_activity using (pid)
  where kind = 'shards'`;

/** The workers, each of which gives its name to its sessions on the control database. */
export class Crew {
  readonly #fleet: Fleet;
  readonly #records: pg.Pool;
  readonly #workers = new Map<string, Child>();
  #hired = 0;

  constructor(fleet: Fleet, records: pg.Pool) {
    this.#fleet = fleet;
    this.#records = records;
  }

  async hire(): Promise<void> {
    const name = `worker-${++this.#hired}`;
    const env = { RESHARD_DATABASE_URL: `${this.#fleet.control.url}?application_name=${name}` };
    this.#workers.set(name, await this.#fleet.startWorker({ env }));
  }

  /** The worker that holds the move, if one does. */
  async holder(): Promise<Child | undefined> {
    const { rows } = await this.#records.query(HOLDER);
    return this.#workers.get(rows[0]?.name);
  }

  get running(): number {
    return [...this.#workers.values()].filter((worker) => worker.running).length;
  }
}
