import { expect, test } from "vitest";
import { nextWindow } from "./backlog.ts";

const GB = 2n ** 30n;

/** The bytes that the server decodes for a backlog of `head`, and how far the windows got. */
function read(head, restartAt, version = 180000) {
  let [lsn, confirmed, decoded] = [0n, 0n, 0n];
  for (;;) {
    const window = nextWindow({ version, head, confirmed, restart: restartAt(confirmed) }, lsn);
    if (!window) return { lsn, decoded };
    expect(window.start).toBe(lsn);
    decoded += window.end - restartAt(confirmed);
    [confirmed, lsn] = [window.start, window.end];
  }
}

test("windows cover a backlog of short transactions without a gap", () => {
  expect(read(15n * GB, (confirmed) => confirmed).lsn).toBe(15n * GB);
});

test("a transaction that spans the backlog does not have it decoded again for each window", () => {
  expect(read(15n * GB, () => 0n).decoded).toBeLessThan(15n * GB);
});

test("a release that cannot advance a slot safely streams its backlog", () => {
  const reached = (version) => read(GB, (confirmed) => confirmed, version).lsn;
  expect([150012, 160008, 170004].map(reached)).toEqual([0n, 0n, 0n]);
  expect([150013, 160009, 170005].map(reached)).toEqual([GB, GB, GB]);
});
