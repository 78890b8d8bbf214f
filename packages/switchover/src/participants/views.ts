import { isDeepStrictEqual } from "node:util";
import { RELATIONS, rows, sqlState } from "@reshard/postgres";
import type { Applier, Stream } from "@reshard/replication";
import { NotNow, type Sessions } from "../subject.ts";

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
export function materializedViews({ source, target }: Stream, applier: Applier, schemas: string[]) {
  /** By OID on the source, the versions that the target is at least as new as. */
  let refreshed = new Map<number, string>();

  /** Refreshes on the target those that the source has refreshed since the last call. At first that is all. */
  async function refresh(): Promise<void> {
    if (schemas.length === 0) return;
    const views = await source.rows<View>(
      `select oid, oid::regclass::text as name, relispopulated as populated, xmin::text as version
       from pg_class where oid = any(array(select oid from (${RELATIONS}) c where relkind = 'm')) order by oid`,
      [schemas],
    );
    const stale = views.filter(({ oid, version }) => refreshed.get(oid) !== version);
    if (stale.length > 0) await applier.drain();
    // A view may read one that comes later in the list, also from inside a function. The locks that its refresh
    // took show that, and it is then refreshed again after the others.
    for (let waiting = stale, postponed = 0; waiting[0]; ) {
      const [view, ...rest] = waiting;
      const sql = `refresh materialized view ${view.name} ${view.populated ? `; analyze ${view.name}` : "with no data"}`;
      const mayPostpone = postponed < rest.length;
      const isEarly = await target
        .rows<{ name: string }>(`${target.receiverGuard}; ${sql}; ${LOCKED_RELATIONS}`)
        .then(
          (read) => read.some(({ name }) => rest.some((later) => later.name === name)),
          (error) => (sqlState(error) === NOT_POPULATED && mayPostpone) || Promise.reject(error),
        );
      [waiting, postponed] = isEarly && mayPostpone ? [[...rest, view], postponed + 1] : [rest, 0];
    }
    refreshed = new Map(views.map(({ oid, version }) => [oid, version]));
  }

  /** Gives the try up if the source has refreshed any since the last `refresh`. */
  async function afterBegin({ main }: Sessions): Promise<void> {
    if (refreshed.size === 0) return;
    const now = await rows<Pick<View, "oid" | "version">>(
      main,
      "select oid, xmin::text as version from pg_class where oid = any($1::oid[])",
      [[...refreshed.keys()]],
    );
    const versions = new Map(now.map(({ oid, version }) => [oid, version]));
    if (!isDeepStrictEqual(versions, refreshed)) throw new NotNow();
  }

  return { refresh, afterBegin };
}
