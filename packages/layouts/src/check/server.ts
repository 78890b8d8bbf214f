import { FREE_SENDERS, FREE_SLOTS } from "@reshard/node";
import {
  BECOME_MOVER,
  findPgDump,
  messageOf,
  type NodeAddress,
  one,
  type Queryable,
  sqlState,
  withClient,
} from "@reshard/postgres";
import { type ErrorCode, type Finding, finding } from "@reshard/shardmap";

interface Server {
  version: number;
  encoding: string;
  standby: boolean;
  walLevel: string;
  freeSlots: number;
  freeSenders: number;
  synchronousStandbys: string;
  tracksActivities: boolean;
  mayCreate: boolean;
}

/** One for the stream and one for a snapshot. The target needs them too, for the reverse stream. */
const SLOTS_PER_MOVE = 2;

export function readServer(client: Queryable): Promise<Server> {
  return one(
    client,
    `select current_setting('server_version_num')::integer / 10000 as version,
            current_setting('server_encoding') as encoding, pg_is_in_recovery() as standby,
            current_setting('wal_level') as "walLevel",
            ${FREE_SLOTS} as "freeSlots", ${FREE_SENDERS} as "freeSenders",
            current_setting('synchronous_standby_names') as "synchronousStandbys",
            current_setting('track_activities')::boolean as "tracksActivities",
            has_database_privilege(current_database(), 'create')
              and has_database_privilege(current_database(), 'temp') as "mayCreate"`,
  );
}

export function checkSettings(node: string, server: Server): Finding[] {
  const findings: Finding[] = [];
  const find = (code: ErrorCode, fault: string, hint: string) =>
    findings.push({ code, object: node, message: `Node ${node} ${fault}.`, hint });
  if (server.standby) find("node-is-standby", "is a standby", "Point the node's URL at the primary.");
  if (server.walLevel !== "logical") {
    find("wal-level", `has wal_level=${server.walLevel}`, "Set wal_level=logical and restart the server.");
  }
  if (Math.min(server.freeSlots, server.freeSenders) < SLOTS_PER_MOVE) {
    find(
      "no-free-slots",
      `has ${server.freeSlots} free replication slots and ${server.freeSenders} free WAL senders, and a move needs ${SLOTS_PER_MOVE} of each`,
      "Clean up finished moves, drop unused slots, or raise max_replication_slots and max_wal_senders.",
    );
  }
  if (server.synchronousStandbys.includes("*")) {
    find(
      "synchronous-standby-wildcard",
      "has * in synchronous_standby_names, so the move's stream could be taken for a synchronous standby",
      "List the standbys by name.",
    );
  }
  if (!server.tracksActivities) {
    find("track-activities", "has track_activities off, so the pause could not be bounded", "Turn it on.");
  }
  if (!server.mayCreate) {
    find(
      "missing-privilege",
      "does not let the role create schemas and temporary tables",
      "GRANT CREATE, TEMP ON DATABASE to the role.",
    );
  }
  return findings;
}

/** Tries what the role must be able to do. Managed services grant these through roles of their own. */
export async function checkRole(node: NodeAddress, client: Queryable, server: Server): Promise<Finding[]> {
  const denied = (what: string, hint: string) => (error: unknown) => {
    if (!sqlState(error) && !sqlState((error as Error).cause)) throw error;
    const message = `The role on node ${node.name} cannot ${what}: ${messageOf(error)}`;
    return [finding("missing-privilege", node.name, message, hint)];
  };
  const replicate = server.freeSenders > 0 && withClient(node, async () => [], { replication: true });
  const results = await Promise.all([
    client
      .query(BECOME_MOVER)
      .then(
        () => [],
        denied("set session_replication_role", "GRANT SET ON PARAMETER session_replication_role to it."),
      ),
    replicate
      ? replicate.catch(denied("open a replication connection", "Give it the REPLICATION attribute."))
      : [],
  ]);
  return results.flat();
}

export function checkEncodings(source: Server, target: Server, targetName: string): Finding[] {
  if (source.encoding === target.encoding || target.encoding === "UTF8") return [];
  const message = `The source's encoding is ${source.encoding}, and ${target.encoding} on node ${targetName} cannot hold all of it.`;
  return [finding("encoding", targetName, message)];
}

export async function checkPgDump(serverVersion: number): Promise<Finding[]> {
  const program = await findPgDump(serverVersion);
  if (program && program.major >= serverVersion) return [];
  const hint = `Install pg_dump ${serverVersion} or later where reshard runs, on PATH or named by RESHARD_PG_DUMP.`;
  if (!program) return [finding("pg-dump-missing", "pg_dump", "No pg_dump was found.", hint)];
  const message = `pg_dump is version ${program.major}, older than the PostgreSQL ${serverVersion} server.`;
  return [finding("pg-dump-too-old", "pg_dump", message, hint)];
}
