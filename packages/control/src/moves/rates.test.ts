import { expect, test } from "vitest";
import { SampleHistory } from "./rates.ts";

const at = (second) => ({ at: second, bytesPerSecond: 1, lagBytes: null });

test("a long series stays small, and keeps its start, its gap and its latest samples", () => {
  const history = new SampleHistory();
  for (let second = 0; second <= 50_000; second += 0.5)
    if (second < 100 || second > 200) history.add("a", at(second));
  const samples = history.of("a");
  const times = samples.map((sample) => sample.at);
  expect(samples.length).toBeLessThanOrEqual(400);
  expect(times).toEqual(times.toSorted((a, b) => a - b));
  expect([times[0], ...times.slice(-2)]).toEqual([0, 49_998.5, 49_999.5]);
  expect(samples.filter((sample) => sample.bytesPerSecond === null)).toHaveLength(1);
});

test("the series that has been quiet the longest makes room", () => {
  const history = new SampleHistory();
  for (let id = 0; id < 500; id++) history.add(String(id), at(0));
  history.add("0", at(1));
  history.add("new", at(1));
  expect(["0", "1", "2", "new"].map((id) => history.of(id).length)).toEqual([2, 0, 1, 1]);
});
