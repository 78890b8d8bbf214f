import { checkParting, looseKeys, type Sharding } from "@reshard/layouts";
import { type Fingerprinted, matchAccessSql, readAccess, tableKey } from "@reshard/postgres";
import { asRecord, type NodeLink, publish, Restart } from "@reshard/replication";
import { refuse } from "@reshard/shardmap";
import { prepareReverseStream, type Retirement } from "@reshard/switchover";
import type { Attempt } from "../../attempt.ts";
import type { MoveStream } from "../../stream.ts";
import { widenIdentitySql } from "./identities.ts";
import { readTablesOn } from "./member.ts";
import { confirmSameMigrations } from "./migrations.ts";
import { awaitReferences } from "./references.ts";
import { shareSequences } from "./sequences.ts";
import { byKey, movingTables, type Travel, travelling } from "./tables.ts";

const PARTING_REST = 5;

/** The commit point changes only the ownership rows: the source's tables stay, and its fence refuses the shards. */
export async function readyCutover(
  stream: MoveStream,
  ours: Sharding,
  travel: Travel,
  subject: Fingerprinted,
): Promise<Retirement> {
  const { attempt, source, target } = stream;
  const { keyspace } = ours;
  if (travel.shared) await awaitReferences(stream, ours);
  if (!travel.twins) await finishSchemas(stream, ours.schemas);
  const theirs = await readTablesOn(target, keyspace);
  await shareSequences(stream, ours, travel);
  if (stream.kind === "forward") {
    await prepareReverseStream(stream, subject, {
      publish: async (name) =>
        publish(target, name, travelling(await readTablesOn(target, keyspace, name), true), widenIdentitySql),
      describe: async (name) =>
        movingTables(await readTablesOn(target, keyspace, name), {
          ...travel,
          shared: true,
          twins: ours,
        }).map(asRecord),
    });
  }

  const stamps = byKey(travel.twins ?? theirs);
  let partingTrustedUntil = 0;
  return {
    obstacles: "false",
    creators: "false",
    sql: "",
    subject,
    viewSchemas: travel.twins ? [] : ours.schemas,
    async confirm() {
      await confirmSameMigrations(stream, ours.schemas);
      if (performance.now() > partingTrustedUntil) {
        const started = performance.now();
        await confirmUnparted(attempt, source, ours);
        // A slow check cannot be run before every try, as the gap that was found would be over.
        partingTrustedUntil = performance.now() + (performance.now() - started) * PARTING_REST;
      }
      const now = byKey(await readTablesOn(target, keyspace));
      const keys = travelling(ours, travel.shared).map(tableKey);
      if (keys.some((key) => now.get(key)?.stamp !== stamps.get(key)?.stamp)) {
        throw new Restart(`the tables on ${target.name} changed`);
      }
    },
    beforeTry: async () => async () => {},
    isUnchanged: async () => true,
  };
}

/** Refuses if a foreign key ties a row of the moving shards to one that stays. */
export function confirmUnparted({ move }: Attempt, node: NodeLink, sharding: Sharding): Promise<void> {
  const shards = move.shards.map(({ id }) => id);
  return node.use(async (client) => {
    for (const loose of looseKeys(sharding)) {
      await client.query(`begin; set local statement_timeout = ${move.options.maxSnapshotAgeMs}`);
      const findings = await checkParting(client, sharding, loose, shards);
      await client.query("commit");
      refuse(findings);
    }
  });
}

async function finishSchemas(stream: MoveStream, schemas: string[]): Promise<void> {
  const read = (node: NodeLink) => node.use((client) => readAccess(client, schemas));
  const [wanted, current] = await Promise.all([read(stream.source), read(stream.target)]);
  await stream.target.change(
    current.map((access, i) => matchAccessSql(access, wanted[i] ?? access)).join(""),
  );
}
