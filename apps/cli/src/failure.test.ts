import { expect, onTestFinished, test, vi } from "vitest";
import { run } from "./program.ts";

async function complaint(line) {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => {
    vi.restoreAllMocks();
    vi.unstubAllGlobals();
    vi.unstubAllEnvs();
  });
  return { status: await run(line.split(" ")), said: write.mock.calls.join("") };
}

test.each([
  "node add pg1 postgres://mover:SECRET@/SECRET@db1/app",
  "node add pg1 --uri=postgres://db1/app?password=SECRET&sslpassword=SECRET",
  "node add pg1 host=db1 password=SECRET --json",
  "node add pg1 --password=SECRET",
])("a misplaced password is not repeated: %s", async (line) => {
  const { status, said } = await complaint(line);
  expect(status).toBe(2);
  expect(said).toMatch(/too many arguments|unknown option/);
  expect(said).not.toContain("SECRET");
});

test("a value that the API refuses is named by its option", async () => {
  const message = "Invalid body. maxBytesPerSecond: expected a size; shards.1: too big; other: wrong";
  const findings = [
    { object: "maxBytesPerSecond", message: "expected a size" },
    { object: "shards.1", message: "too big" },
    { object: "other", message: "wrong" },
  ];
  vi.stubEnv("RESHARD_TOKEN", "set");
  vi.stubGlobal("fetch", async () =>
    Response.json({ code: "invalid-request", message, hint: "See /docs.", findings }, { status: 400 }),
  );
  expect(await complaint("move start app --shards 0,1 --to pg2 --max-bytes-per-second 20mb")).toEqual({
    status: 2,
    said: expect.stringMatching(
      /^error: --max-bytes-per-second: expected a size; --shards: too big; other: wrong .*\nhint: Add --help/,
    ),
  });
});
