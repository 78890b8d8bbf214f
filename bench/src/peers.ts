import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createDatabase, type Database, makeScratch, run, until } from "@reshard/testkit";
import pg from "pg";
import type { Dataset } from "./data.ts";
import { create, type Rig, seconds, settle } from "./rig.ts";

/** The environment and the URLs without passwords, for a program that reaches both databases. */
export function access(...databases: Database[]) {
  const urls = databases.map(({ url }) => new URL(url));
  const folder = makeScratch("bench");
  const file = join(folder.path, "pgpass");
  writeFileSync(file, urls.map((url) => `*:${url.port}:*:*:${decodeURIComponent(url.password)}\n`).join(""), {
    mode: 0o600,
  });
  for (const url of urls) url.password = "";
  return Object.assign(folder, { env: { ...process.env, PGPASSFILE: file }, urls: urls.map(String) });
}

export interface Subscription extends AsyncDisposable {
  synced(): Promise<unknown>;
}

/** `published` is what follows CREATE PUBLICATION's FOR. */
export async function subscribe(
  source: Database,
  target: Database,
  published: string,
): Promise<Subscription> {
  await source.query(`create publication peer for ${published}`);
  await target.query(
    `create subscription peer connection ${pg.escapeLiteral(source.url)} publication peer with (binary)`,
  );
  const ready = async () =>
    (await target.query("select from pg_subscription_rel where srsubstate not in ('s', 'r') limit 1"))
      .length === 0;
  return {
    synced: () => until(ready, { timeoutMs: 3_600_000, intervalMs: 50 }),
    async [Symbol.asyncDispose]() {
      await target.query("drop subscription peer");
      await source.query("drop publication peer");
    },
  };
}

/** The ways to bring schema `shard` to a fresh database. None of them verifies it or switches anything. */
export function peers(rig: Rig, source: Database, dataset: Dataset, published = "tables in schema shard") {
  const { tables, keys, indexes } = dataset;
  const timed = (work: (target: Database, later: AsyncDisposableStack) => Promise<unknown>) => async () => {
    await using target = await createDatabase(rig.target);
    await using later = new AsyncDisposableStack();
    await settle(source, target);
    return await seconds(() => work(target, later));
  };
  const subscription = (before: string[], after: string[]) =>
    timed(async (target, later) => {
      await create(target, "shard", before);
      await later.use(await subscribe(source, target, published)).synced();
      await Promise.all(after.map((statement) => create(target, "shard", [statement])));
    });
  const shell = async (target: Database, script: string, ...args: string[]) => {
    await using both = access(source, target);
    const env = { ...both.env, PATH: `${rig.source.bin}:${process.env.PATH}`, TMPDIR: both.path };
    await run("bash", ["-o", "pipefail", "-c", script, "peer", ...both.urls, ...args], { env });
  };
  const psql = "psql -Xq -v ON_ERROR_STOP=1";

  return {
    subscription: subscription([tables, keys, indexes], []),
    deferredSubscription: subscription([tables, keys], indexes.split(";")),
    dump: timed((target) => shell(target, `pg_dump -n shard --no-publications "$1" | ${psql} "$2"`)),
    pgcopydb: timed((target) =>
      shell(
        target,
        'pgcopydb clone --source "$1" --target "$2" --dir "$TMPDIR/work" --table-jobs 2 --index-jobs 2',
      ),
    ),
    floor: timed(async (target) => {
      await create(target, "shard", [tables]);
      const names = await source.query("select tablename from pg_tables where schemaname = 'shard'");
      const pipe = `${psql} -c "copy shard.$3 to stdout (format binary)" "$1" | ${psql} -c "copy shard.$3 from stdin (format binary)" "$2"`;
      await Promise.all(names.map(({ tablename }) => shell(target, pipe, tablename)));
      for (const step of [keys, indexes]) {
        await Promise.all(step.split(";").map((statement) => create(target, "shard", [statement])));
      }
    }),
  };
}
