import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Rig } from "./rig.ts";

const EVENTS = "select to_jsonb(e)::text as line from reshard_control.events e order by id";

/** Saves every log of a run that failed, as its servers' folders are about to go. Returns the folder. */
export async function keepEvidence(rig: Rig, timeline: string[]): Promise<string> {
  const folder = mkdtempSync(join(tmpdir(), "faults-"));
  const save = (name: string, text: string) => writeFileSync(join(folder, `${name}.log`), `${text}\n`);
  save("faults", timeline.join("\n"));
  save("services", rig.fleet.logs());
  for (const [name, host] of Object.entries({ ...rig.nodes, control: rig.control }))
    save(name, host.formerLogs + host.server.logs());
  const writes = rig.bank.journal.writes.map(({ error, ...write }) => ({ ...write, error: error?.message }));
  save("writes", writes.map((write) => JSON.stringify(write)).join("\n"));
  const events = rig.records.query(EVENTS).then(({ rows }) => rows.map(({ line }) => line).join("\n"));
  save("events", await events.catch(String));
  return folder;
}

const SESSIONS = `
  select pid, application_name, state, wait_event, pg_blocking_pids(pid) as blocked_by,
         (now() - xact_start)::text as age, left(query, 200) as query
  from pg_stat_activity where xact_start < now() - interval '2 s' and datname = current_database()`;

/** The transactions that have been open for a while, which is where a hang shows. */
export async function describeSessions({ fleet }: Rig): Promise<string> {
  const lists = [...fleet.nodes, { ...fleet.control, name: "control" }].map(async ({ name, query }) => {
    const rows = await query(SESSIONS).catch((error) => [{ error: error.message }]);
    return [`--- long transactions on ${name}`, ...rows.map((row) => JSON.stringify(row))].join("\n");
  });
  return (await Promise.all(lists)).join("\n");
}
