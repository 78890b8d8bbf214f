import { EventEmitter } from "node:events";
import { stripVTControlCharacters } from "node:util";
import { expect, test } from "vitest";
import { liveDisplay } from "./display.ts";
import { watchedMove } from "./move.ts";

const progress = {
  tables: [{ table: "s0.\x1b]0;title\x07", rows: "5", bytes: "1", totalBytes: "4", done: false }],
  bytes: String(2 ** 20),
  totalBytes: String(2 ** 22),
  bytesPerSecond: 2 ** 19,
  secondsLeft: 6,
  changesApplied: "1200",
  lagBytes: null,
};
const copying = { state: "running", goal: "move", phase: "copy", options: { retainMs: null }, progress };

function screen(columns, rows) {
  const terminal = Object.assign(new EventEmitter(), { columns, rows, last: "" });
  terminal.write = (text) => (terminal.last = text);
  const lines = () => stripVTControlCharacters(terminal.last).trim().split("\n");
  return { terminal, lines, display: liveDisplay(terminal), subject: watchedMove(undefined, "id") };
}

test("each phase has a bar, and the one at work its time left, rate and lag", () => {
  const { terminal, lines, display, subject } = screen(80, 24);
  display.show(subject.view(copying));
  expect(lines().join("\n")).toMatch(
    /prepare +█+ 100%\n +copy +█{3}░{9} +25% +6 s left, 512.0 kB\/s.*\n +index +░+\n/s,
  );
  expect(terminal.last).not.toContain("\x07");

  for (const lagBytes of ["4096", "1024"])
    display.show(subject.view({ ...copying, phase: "catch-up", progress: { ...progress, lagBytes } }));
  expect(lines().join("\n")).toMatch(/catch-up +█{9}░{3} +75% +6 s left, 512.0 kB\/s, lag 1.0 kB/);
  display.close();
});

test("a frame is drawn again to fit a resized terminal, and the cursor ends below it", () => {
  const { terminal, lines, display, subject } = screen(80, 24);
  display.show(subject.view(copying));
  Object.assign(terminal, { columns: 32, rows: 8 }).emit("resize");
  expect(Math.max(...lines().map(({ length }) => length))).toBeLessThan(32);
  expect(lines().join(" ")).toMatch(/6 s +left/);
  expect([lines().length, terminal.last.slice(-4)]).toEqual([7, "\x1b[7A"]);
  display.close();
  expect(lines().at(-1)).toContain("cutover");
  expect(terminal.last).not.toMatch(/\dA$/);
});
