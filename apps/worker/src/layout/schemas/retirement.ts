import { type Fingerprinted, MEMBERS, NAMESPACES, onRelations, RELATIONS } from "@reshard/postgres";
import { recordObjectsSql } from "../../build.ts";
import { prepareWayBack } from "../../phases/cutover/way-back.ts";
import { withVersions } from "../../phases/prepare/define.ts";
import { forgetObjectsSql, readRecorded } from "../../receiver.ts";
import type { Leg } from "../../runtime/leg.ts";
import { publish } from "../../stream/publication.ts";
import type { Retirement } from "../layout.ts";
import { placeCopiesSql } from "./copies.ts";
import { restoreCreate, withholdCreate } from "./creation.ts";
import { DUMPS, outwaitDumps } from "./dumps.ts";
import { readShardTables } from "./shards.ts";
import { buildTombstones } from "./tombstone.ts";

/** The commit point renames the shards' schemas away, and puts tombstones in their place. */
export async function readyCutover(leg: Leg, subject: Fingerprinted): Promise<Omit<Retirement, "confirm">> {
  const { attempt, giver } = leg;
  // pg_dump locks the tables under the tombstones too, so those of an earlier attempt could not be dropped.
  await outwaitDumps(attempt, giver);
  const [[found]] = await Promise.all([
    giver.rows<{ lockables: number[]; sequences: number[]; views: number[] }>(
      `select ${NAMESPACES} || array(select objid from (${MEMBERS}) m where classid = 'pg_type'::regclass) as lockables,
              array(select oid from (${RELATIONS}) c where relkind = 'S') as sequences,
              array(select oid from (${RELATIONS}) c where relkind = 'm') as views`,
      [subject.schemas],
    ),
    buildTombstones(leg),
    readyTaker(leg, subject),
  ]);
  return {
    // The pause locks the sequences. REFRESH holds EXCLUSIVE or more.
    obstacles: `${onRelations(found?.sequences ?? [])}
      or (${onRelations(found?.views ?? [])} and mode in ('ExclusiveLock', 'AccessExclusiveLock'))`,
    // Creating a relation locks its schema until the transaction ends, and adding an enum value its type.
    creators: `(locktype = 'object' and classid in ('pg_namespace'::regclass, 'pg_type'::regclass) and objid = any('{${found?.lockables}}')
      or ${DUMPS})`,
    sql: placeCopiesSql(attempt, "hidden"),
    subject: { ...subject, schemas: leg.shards.map(({ id }) => leg.names.retired(id)) },
    viewSchemas: subject.schemas,
    async beforeTry() {
      const withheld = await withholdCreate(leg);
      return () => restoreCreate(attempt, giver, withheld);
    },
  };
}

async function readyTaker(leg: Leg, subject: Fingerprinted): Promise<void> {
  const { attempt, giver, taker } = leg;
  const objects = await readRecorded(taker, leg.id);
  if (leg.kind === "rollback") {
    // Cleanup drops only what is on record, and DDL since the cutover may have added to the giver's shards.
    return giver.change(`${forgetObjectsSql(leg, "all")}; ${recordObjectsSql(leg, objects)}`);
  }
  await prepareWayBack(leg, subject, {
    publish: async (name) => publish(attempt, taker, name, await readShardTables(attempt, taker, name)),
    describe: async (name) => withVersions(objects, await readShardTables(attempt, taker, name)),
  });
}
