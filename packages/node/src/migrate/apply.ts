import type { Migration } from "@reshard/postgres";
import { connect, disconnect, type NodeAddress, withClient } from "@reshard/postgres";
import type pg from "pg";
import { upgradeNode } from "../schema/upgrade.ts";
import { type Patience, persist } from "./retry.ts";
import { endTurn, takeTurn } from "./session.ts";
import { advance, type Place, type StepOptions } from "./steps.ts";

export type { Place };
export interface ApplyOptions extends Patience, StepOptions {
  /** Called when the place has a migration. */
  applied(): void;
}

/** Gives one place the migrations that it lacks, in order. It can be stopped at any instant and called again. */
export async function applyMigrations(place: Place, migrations: Migration[], options: ApplyOptions) {
  const key = `reshard migrate ${place.keyspace} ${place.name}`;
  let session: Session | undefined;
  try {
    for (const migration of migrations) {
      await persist(`${migration.name} on ${place.name}`, options, async () => {
        session ??= await open(place.node, key, options.signal);
        try {
          await session.client.query("discard temp");
          await advance(session.client, place, migration, options);
        } catch (error) {
          await session.close();
          session = undefined;
          throw error;
        }
      });
      options.applied();
    }
  } finally {
    await session?.close();
  }
}

interface Session {
  client: pg.Client;
  close(): Promise<void>;
}

async function open(node: NodeAddress, key: string, signal: AbortSignal): Promise<Session> {
  const client = await connect(node, { applicationName: "reshard migrate", signal });
  const pid = await upgradeNode(client)
    .then(() => takeTurn(client, key))
    .catch((error) => {
      disconnect(client);
      throw error;
    });
  return {
    client,
    async close() {
      disconnect(client);
      // A statement outlives its connection, and keeps its locks.
      if (!signal.aborted) return;
      await withClient(node, (other) => endTurn(other, key, pid), {
        signal: AbortSignal.timeout(3000),
      }).catch(() => {});
    },
  };
}
