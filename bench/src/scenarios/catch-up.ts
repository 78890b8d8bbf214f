import { createDatabase, type Database, until } from "@reshard/testkit";
import { watchCpu } from "../cpu.ts";
import type { Dataset } from "../data.ts";
import { subscribe } from "../peers.ts";
import { report, seriesOf } from "../report.ts";
import {
  create,
  discard,
  loadSource,
  type Rig,
  registerSchemas,
  seconds,
  settle,
  startLoneWorker,
  withTarget,
} from "../rig.ts";

const ACCOUNTS = 1_000_000;

const BANK: Dataset = {
  tables: `
    create table branches (id integer not null, balance bigint not null, filler char(88));
    create table tellers (id integer not null, branch integer, balance bigint not null, filler char(84));
    create table accounts (id integer not null, branch integer, balance bigint not null, filler char(84));
    create table history (teller integer, branch integer, account integer, change integer, at timestamp);
    create table notes (id bigserial, account integer, body text, at timestamptz);
    create table marks (id integer not null)`,
  rows: `
    insert into branches select n, 0, '' from generate_series(1, 10) n;
    insert into tellers select n, n % 10 + 1, 0, '' from generate_series(1, 100) n;
    insert into accounts select n, n % 10 + 1, 0, '' from generate_series(1, ${ACCOUNTS}) n`,
  keys: ["branches", "tellers", "accounts", "notes", "marks"]
    .map((table) => `alter table ${table} add primary key (id)`)
    .join(";"),
  indexes: "",
};

const credit = (table: string, id: string) => `update ${table} set balance = balance + 1 where id = ${id};`;

/** Each is one transaction, in which `n` is a uniformly random account and `hot` one of a few. */
const BACKLOGS: Record<string, { transactions: number; body: string }> = {
  inserts: {
    transactions: 400_000,
    body: "insert into notes (account, body, at) values (n, md5(n::text), now());",
  },
  "uniform updates": { transactions: 400_000, body: credit("accounts", "n") },
  "skewed updates": { transactions: 400_000, body: credit("accounts", "hot") },
  "TPC-B": {
    transactions: 150_000,
    body: `${credit("accounts", "n")} ${credit("tellers", "n % 100 + 1")} ${credit("branches", "n % 10 + 1")}
      insert into history values (n % 100 + 1, n % 10 + 1, n, 1, now());`,
  },
};

function backlogSql(transactions: number, body: string): string {
  return `do $$ declare n integer; hot integer; begin for i in 1 .. ${transactions} loop
    n := 1 + floor(random() * ${ACCOUNTS}); hot := 1 + floor(random() ^ 8 * ${ACCOUNTS}); ${body} commit; end loop; end $$`;
}

/** Both consume the very same backlog, one after the other, timed from the command that lets them go on. */
export async function catchUp(rig: Rig): Promise<void> {
  const { fleet } = rig;
  const source = await loadSource(rig, BANK);
  await using worker = await startLoneWorker(rig);
  await registerSchemas(rig, source);
  await withTarget(rig, async (target) => {
    await using subscriber = await createDatabase(rig.target);
    await create(subscriber, "shard", [BANK.tables, BANK.keys]);
    const { id } = await fleet.must("POST", "/moves", {
      keyspace: source.name,
      shards: [0],
      to: target.name,
      cutover: "manual",
    });
    const verb = async (name: string, state: string) => {
      await fleet.must("POST", `/moves/${id}/${name}`);
      await fleet.waitForMove(id, state);
    };
    await fleet.waitForMove(id, "ready");
    await using subscription = await subscribe(source, subscriber, "tables in schema shard");
    await subscription.synced();
    await verb("pause", "paused");

    let mark = 0;
    const rate = async (database: Database, transactions: number, go: () => Promise<unknown>) => {
      const arrived = async () =>
        (await database.query("select from shard.marks where id = $1", [mark])).length > 0;

      return (
        transactions /
        (await seconds(() => go().then(() => until(arrived, { timeoutMs: 600_000, intervalMs: 20 }))))
      );
    };
    for (const [name, { transactions, body }] of Object.entries(BACKLOGS)) {
      const series = { reshard: [] as number[], subscription: [] as number[] };
      const cpu: Record<string, number>[] = [];
      for (let run = 0; run < rig.runs; run++) {
        await subscriber.query("alter subscription peer disable");
        await create(source, "shard", [
          backlogSql(transactions, body),
          "reset synchronous_commit",
          `insert into marks values (${++mark})`,
        ]);
        await settle(source, subscriber);
        series.subscription.push(
          await rate(subscriber, transactions, () => subscriber.query("alter subscription peer enable")),
        );
        await settle(source, target);
        const readCpu = watchCpu(rig, worker);
        series.reshard.push(
          await rate(target, transactions, () => fleet.must("POST", `/moves/${id}/resume`)),
        );
        cpu.push(readCpu());
        const { verification } = await fleet.waitForMove(id, "ready");
        if (verification.mismatches.length > 0) throw new Error(await fleet.describeMove(id));
        await verb("pause", "paused");
      }
      report(
        `Catching up on ${transactions.toLocaleString("en")} transactions: ${name}`,
        "/s",
        series,
        "reshard",
      );
      report("  CPU used during reshard's turn", "s", seriesOf(cpu));
    }
    report("Peak memory over all of these", "MB", { worker: [worker.peakMegabytes()] });
    await verb("cancel", "cancelled");
  });
  await discard(rig, source);
}
