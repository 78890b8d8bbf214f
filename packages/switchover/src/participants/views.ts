import { isDeepStrictEqual } from "node:util";
import { RELATIONS, rows, sqlState } from "@reshard/postgres";
import type { Applier, Stream } from "@reshard/replication";
import { NotNow, type Participant, type Sessions } from "../subject.ts";

const NOT_POPULATED = "55000";
const LOCKED_RELATIONS = "select relation::regclass::text as name from pg_locks where pid = pg_backend_pid()";

interface View {
  oid: number;
  name: string;
  populated: boolean;
  /** Every REFRESH, also a concurrent one, writes a new version of the view's pg_class row. */
  version: string;
}

/** A materialized view can be neither written to nor streamed, so the target computes each after the source has. */
export class MaterializedViews implements Participant {
  readonly #stream: Stream;
  readonly #applier: Applier;
  readonly #schemas: string[];
  /** By OID on the source, the versions that the target is at least as new as. */
  #refreshed = new Map<number, string>();

  constructor(stream: Stream, applier: Applier, schemas: string[]) {
    this.#stream = stream;
    this.#applier = applier;
    this.#schemas = schemas;
  }

  /** Refreshes on the target those that the source has refreshed since the last call. At first that is all. */
  async refresh(): Promise<void> {
    if (this.#schemas.length === 0) return;
    const { source, target } = this.#stream;
    const views = await source.rows<View>(
      `select oid, oid::regclass::text as name, relispopulated as populated, xmin::text as version
       from pg_class where oid = any(array(select oid from (${RELATIONS}) c where relkind = 'm')) order by oid`,
      [this.#schemas],
    );
    const stale = views.filter(({ oid, version }) => this.#refreshed.get(oid) !== version);
    if (stale.length > 0) await this.#applier.drain();
    // A view may read one that comes later in the list, also from inside a function. The locks that its refresh
    // took show that, and it is then refreshed again after the others.
    for (let waiting = stale, postponed = 0; waiting[0]; ) {
      const [view, ...rest] = waiting;
      const refresh = `refresh materialized view ${view.name} ${view.populated ? `; analyze ${view.name}` : "with no data"}`;
      const mayPostpone = postponed < rest.length;
      const isEarly = await target
        .rows<{ name: string }>(`${target.receiverGuard}; ${refresh}; ${LOCKED_RELATIONS}`)
        .then(
          (read) => read.some(({ name }) => rest.some((later) => later.name === name)),
          (error) => (sqlState(error) === NOT_POPULATED && mayPostpone) || Promise.reject(error),
        );
      [waiting, postponed] = isEarly && mayPostpone ? [[...rest, view], postponed + 1] : [rest, 0];
    }
    this.#refreshed = new Map(views.map(({ oid, version }) => [oid, version]));
  }

  /** Gives the try up if the source has refreshed any since the last `refresh`. */
  async afterBegin({ main }: Sessions): Promise<void> {
    if (this.#refreshed.size === 0) return;
    const now = await rows<Pick<View, "oid" | "version">>(
      main,
      "select oid, xmin::text as version from pg_class where oid = any($1::oid[])",
      [[...this.#refreshed.keys()]],
    );
    const versions = new Map(now.map(({ oid, version }) => [oid, version]));
    if (!isDeepStrictEqual(versions, this.#refreshed)) throw new NotNow();
  }
}
