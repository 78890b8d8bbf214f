import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";

const root = join(import.meta.dirname, "..");
const read = (file) => readFileSync(join(root, file), "utf8");

// Codes reach their errors through many helpers, so any kebab-case string counts as one unless it is listed here.
const NOT_CODES =
  `aes-256-gcm utf-8 content-type idempotency-key idempotent-replayed www-authenticate reshard-router
  pre-data post-data round-robin catch-up rolled-back switched-back slot-dropped retry-after reshard-user
  last-event-id cache-control no-store x-accel-buffering user-agent libpg-query`.split(/\s+/);
const KEBAB = /(?<!from )"([a-z][a-z0-9]*(?:-[a-z0-9]+)+)"/g;
const ONE_WORD = /(?:code: |(?:ReshardError|Setback)\(\s*|fault\(\s*"\w+",\s*)"([a-z]+)"/g;

test("the manual answers for every code that the source can raise", () => {
  const files = globSync("{apps,packages}/*/src/**/*.ts", { cwd: root }).filter(
    // The web pages are full of HTML's and HTTP's words, and raise no code of their own.
    (file) => !/\.test\.ts$|testkit|dashboard|src\/reference/.test(file),
  );
  const codes = files.flatMap((file) =>
    [KEBAB, ONE_WORD].flatMap((pattern) =>
      [...read(file).matchAll(pattern)].map(([, code]) => ({ code, file })),
    ),
  );
  expect(codes.map(({ code }) => code)).toEqual(
    expect.arrayContaining(["wal-level", "deposed", "interrupted"]),
  );

  const manual = globSync("docs/*.md", { cwd: root }).map(read).join("\n");
  expect(codes.filter(({ code }) => !NOT_CODES.includes(code) && !manual.includes(`\`${code}\``))).toEqual(
    [],
  );
});
