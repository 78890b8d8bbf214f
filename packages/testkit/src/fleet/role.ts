import { withSession } from "@reshard/sandbox";
import pg from "pg";
import type { Database } from "../servers/database.ts";

export interface Role {
  /** Roles belong to the whole server, so give each test's role a name of its own. */
  name: string;
  password: string;
}

/** All databases share the row of a parameter's grants, and of two that change it at once one would fail. */
const IN_TURN = "lock table pg_catalog.pg_parameter_acl in share row exclusive mode";

/** Makes the role, if it is missing, with no more than reshard needs; membership of owners is up to the test. */
export async function grantRole(database: Database, { name, password }: Role): Promise<void> {
  const role = pg.escapeIdentifier(name);
  const existing = await database.query("select from pg_roles where rolname = $1", [name]);
  await database.query(`${IN_TURN};
    ${existing.length > 0 ? "alter" : "create"} role ${role} login replication password ${pg.escapeLiteral(password)};
    grant create, temporary on database ${database.database} to ${role};
    grant set on parameter session_replication_role to ${role}`);
}

/** Leaves the role if another database still uses it, or if the server is down. */
export async function dropRole(serverUrl: string, { name }: Role): Promise<void> {
  const role = pg.escapeIdentifier(name);
  await withSession(serverUrl, (client) =>
    client.query(
      `${IN_TURN}; revoke set on parameter session_replication_role from ${role}; drop role ${role}`,
    ),
  ).catch((error) => {
    if (!["2BP01", "42704", "ECONNREFUSED"].includes(error.code)) throw error;
  });
}
