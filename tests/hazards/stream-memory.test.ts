import { readFileSync } from "node:fs";
import { until } from "@reshard/testkit";
import { expect, test, vi } from "vitest";
import { countOf, startStage } from "../support/stage.ts";

/** The kernel's high-water mark, in MB. It counts buffers too, which the heap's limit does not. */
const peakMemory = (pid) =>
  Math.round(/VmHWM:\s*(\d+) kB/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1024);

const { RESHARD_TEST_FULL_SIZE } = process.env;
const ROWS = RESHARD_TEST_FULL_SIZE ? 5_000_000 : 500_000;

test.skipIf(process.platform !== "linux")(
  `a transaction of ${ROWS} rows streams whole through a worker that stays under 512 MB`,
  async ({ annotate }) => {
    // The bound is on the program that users run.
    vi.stubEnv("RESHARD_TEST_BUNDLE", undefined);
    await using stage = await startStage(
      { max_wal_size: "4GB" },
      { NODE_OPTIONS: "--max-old-space-size=256" },
    );
    const { source, target } = stage;
    await using scene = await stage.openBank();
    const notes = `${scene.schema}.notes`;
    await source.query(`create table ${notes} (id integer primary key, body text)`);
    const move = await scene.move({ cutover: "manual" });
    await move.reach("ready");
    await source.query(`insert into ${notes} select n, md5(n::text) from generate_series(1, ${ROWS}) n`);

    await until(() => countOf(target, `${notes} where id in (1, ${ROWS})`), {
      timeoutMs: 500_000,
      intervalMs: 500,
    });
    const arrived =
      await target.query(`select count(*)::integer as rows, count(distinct xmin::text)::integer as transactions
    from ${notes} where body = md5(id::text)`);
    expect(arrived).toEqual([{ rows: ROWS, transactions: 1 }]);
    const megabytes = peakMemory(stage.worker.pid);
    await annotate(`The worker's peak resident memory was ${megabytes} MB`);
    expect(megabytes).toBeLessThan(512);
    await move.ask("cancel");
    await scene.expectCleanEnd();
  },
);
