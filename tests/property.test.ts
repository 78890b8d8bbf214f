import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { definitionOf, rowsOf } from "./support/judge.ts";
import { randomShard } from "./support/random-shard.ts";
import { startRig } from "./support/rig.ts";
import { startMove } from "./support/shard.ts";

const seed = Number(process.env.RESHARD_TEST_SEED ?? 1);
const numRuns = Number(process.env.RESHARD_TEST_RUNS ?? 4);
const MAX_AGE_MS = 4000;

const interruption = fc.record({
  chunks: fc.integer({ min: 1, max: 3 }),
  kind: fc.constantFrom("pause", "cut", "age"),
});
const scenario = fc.record({
  shard: randomShard(5),
  interruptions: fc.array(interruption, { minLength: 3, maxLength: 3 }),
  connections: fc.integer({ min: 1, max: 3 }),
});

test(`random schemas under random changes end equal, with the copy interrupted at random (seed ${seed})`, {
  timeout: numRuns * 150_000,
}, async () => {
  await using rig = await startRig();
  const { fleet, proxy, source, target, twin } = rig;
  let holds = 0;

  const property = fc.asyncProperty(
    scenario,
    async ({ shard: { setup, bursts }, interruptions, connections }) => {
      const { schema, keyspace, run } = await rig.twinned(setup);
      const maxSnapshotAge = interruptions.some(({ kind }) => kind === "age") ? `${MAX_AGE_MS}ms` : "10m";
      const starting = startMove(fleet, keyspace, { cutover: "manual", connections, maxSnapshotAge });
      const ready = starting.then((move) => move.reach("ready"));
      /** Resolves, with the way to let it go on, when the copy is about to record that many more chunks. */
      const holdCopy = (chunks, held = Promise.withResolvers(), released = Promise.withResolvers()) => {
        const before = () => {
          if (chunks > 1) return void held.resolve(holdCopy(chunks - 1));
          holds++;
          held.resolve(released.resolve);
          return released.promise;
        };
        proxy.on("insert into reshard.chunks values", { before });
        return held.promise;
      };

      let holding = holdCopy(interruptions[0].chunks);
      const move = await starting;
      for (const [i, { kind }] of interruptions.entries()) {
        const release = await Promise.race([holding, ready.then(() => () => {})]);
        // A held chunk keeps its table locked, so these may have to wait for the release.
        const writing = run(source, ...bursts[i]);
        if (kind === "age") await sleep(MAX_AGE_MS / 2);
        if (kind === "pause") await move.ask("pause", "paused");
        if (kind === "cut") proxy.cut();
        holding = holdCopy(interruptions[i + 1]?.chunks ?? Infinity);
        release();
        await writing;
        if (kind === "pause") await move.ask("resume");
      }
      proxy.disarm();
      holding.then((release) => release());

      await run(source, ...bursts[3]);
      await ready;
      await move.ask("pause", "paused");
      await move.ask("resume", "ready");
      await move.ask("cutover", "switched");
      expect(await rowsOf(target, schema)).toEqual(await rowsOf(twin, schema));
      await run(target, ...bursts[4]);
      expect((await move.ask("rollback", "rolled-back")).verification.mismatches).toEqual([]);
      expect(await rowsOf(source, schema)).toEqual(await rowsOf(twin, schema));
      expect(await definitionOf(source, schema)).toBe(await definitionOf(twin, schema));
      if (!bursts.join().includes("alter table"))
        expect((await move.events("schema-changed")).join()).not.toContain("To copy again");
    },
  );
  await fc.assert(property, { seed, numRuns, endOnFailure: true });
  expect(holds).toBeGreaterThan(0);
});
