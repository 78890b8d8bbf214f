import { expect, test } from "vitest";
import { nextWindow } from "./window.ts";

const GB = 2n ** 30n;

/** The bytes that the server decodes for a backlog of `head`, and how far the windows got. */
function read(head, restartAt, version = 180000) {
  let [position, confirmed, decoded] = [0n, 0n, 0n];
  for (;;) {
    const window = nextWindow({ version, head, confirmed, restart: restartAt(confirmed) }, position);
    if (!window) return { position, decoded };
    expect(window.start).toBe(position);
    decoded += window.end - restartAt(confirmed);
    [confirmed, position] = [window.start, window.end];
  }
}

test("windows cover a backlog of short transactions without a gap", () => {
  expect(read(15n * GB, (confirmed) => confirmed).position).toBe(15n * GB);
});

test("a transaction that spans the backlog does not have it decoded again for each window", () => {
  expect(read(15n * GB, () => 0n).decoded).toBeLessThan(15n * GB);
});

test("a release that cannot advance a slot safely streams its backlog", () => {
  const reached = (version) => read(GB, (confirmed) => confirmed, version).position;
  expect([150012, 160008, 170004].map(reached)).toEqual([0n, 0n, 0n]);
  expect([150013, 160009, 170005].map(reached)).toEqual([GB, GB, GB]);
});
