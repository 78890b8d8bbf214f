import { expect, onTestFinished, test, vi } from "vitest";
import { Progress } from "./progress.ts";

test("a stream's rate does not count the distance between the two nodes' LSNs", async () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  let rate: number | undefined;
  const lease = { move: { phase: "retain" }, report: async (report) => (rate = report.bytesPerSecond) };
  const progress = new Progress(lease, null, AbortSignal.abort());
  const rateAt = async (lsn) => {
    vi.advanceTimersByTime(1000);
    progress.stream = { lagBytes: 0, lsn };
    await progress.report();
    return rate;
  };
  expect([await rateAt(1000), await rateAt(1500)]).toEqual([0, 500]);
  progress.endStream();
  expect([await rateAt(9e9), await rateAt(9e9 + 200)]).toEqual([0, 200]);
});
