import * as fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import {
  createShardedIds,
  createSnowflake,
  ID_EPOCH,
  readShardedId,
  readSnowflake,
  shardOfId,
  uuidv7,
} from "../index.ts";

beforeEach(() => vi.useFakeTimers({ now: ID_EPOCH + 1_000_000 }));
afterEach(() => vi.useRealTimers());

const codeOf = (call) => {
  try {
    return call();
  } catch (error) {
    return error.code;
  }
};

test("the fields are where the formats put them", () => {
  const time = new Date();
  const snowflake = createSnowflake({ worker: 1023 });
  expect([snowflake(), snowflake()]).toEqual([4194308190208n, 4194308190209n]);
  expect(readSnowflake("4194308190209")).toEqual({ time, worker: 1023, counter: 1 });
  expect(createShardedIds({ shard: 8191 })()).toBe(8388616387584n);
  expect(readShardedId(8388616387584n)).toEqual({ time, shard: 8191, counter: 0 });
});

test.each([
  ["Snowflake IDs", () => createSnowflake({ worker: 5 }), (id) => readSnowflake(id).worker === 5],
  ["sharded IDs", () => createShardedIds({ shard: 5 }), (id) => readShardedId(id).shard === 5],
  ["UUIDs", () => uuidv7, (id) => id[14] === "7"],
])("%s only grow, through bursts and a clock that steps back", async (_, create, isOwn) => {
  const steps = fc.array(fc.tuple(fc.constantFrom(-5000, -1, 0, 1, 300), fc.constantFrom(1, 3, 4100)), {
    maxLength: 5,
  });
  const property = fc.property(steps, (moves) => {
    const next = create();
    let last = next();
    return moves.every(([step, burst]) => {
      vi.setSystemTime(Date.now() + step);
      return Array.from({ length: burst }, () => next()).every((id) => {
        const grew = id > last;
        last = id;
        return grew && isOwn(id);
      });
    });
  });
  await fc.assert(property, { seed: 1, numRuns: 15 });
});

test("a generator that restarts in the past goes on after the last ID", () => {
  const after = createSnowflake({ worker: 1 })();
  vi.setSystemTime(Date.now() - 60_000);
  expect(createSnowflake({ worker: 1, after })()).toBe(after + 1n);
});

test("what does not fit is refused", () => {
  expect(codeOf(() => createSnowflake({ worker: 1024 }))).toBe("invalid-id");
  expect(codeOf(() => createShardedIds({ shard: 8192 }))).toBe("invalid-id");
  expect(codeOf(() => createSnowflake({ worker: 0, epoch: Date.now() + 1 }))).toBe("invalid-id");
  for (const id of [5, "-1", "", "1e3", 2n ** 63n])
    expect(codeOf(() => readShardedId(id))).toBe("invalid-id");
  expect(codeOf(createShardedIds({ shard: 0, epoch: 0 }))).toBe("ids-exhausted");
});

test("an ID names its shard only under the rule that it was made under", () => {
  const map = { keyspace: "app", shards: [{}, {}, {}] };
  const id = createShardedIds({ shard: 2 })();
  expect(shardOfId(map, id)).toBe(2);
  expect(codeOf(() => shardOfId({ ...map, generation: 2 }, id))).toBe("rule-changed");
  expect(shardOfId({ ...map, generation: 2 }, id, 2)).toBe(2);
  expect(codeOf(() => shardOfId(map, createShardedIds({ shard: 3 })()))).toBe("invalid-id");
});
