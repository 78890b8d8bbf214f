import { execFileSync } from "node:child_process";
import { appendFileSync, cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { makeScratch, run } from "@reshard/testkit";
import { build } from "rolldown";
import { expect, test } from "vitest";
import { assets } from "../../packaging/src/assets.ts";

// .ci/package checks the installed package. These are the parts of the build that can be checked quickly.
const root = join(import.meta.dirname, "../..");
const manifestOf = (folder) => JSON.parse(readFileSync(join(root, folder, "package.json"), "utf8"));

async function bundle(folder, files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, "src", name)), { recursive: true });
    writeFileSync(join(folder, "src", name), text);
  }
  const output = { dir: join(folder, "out"), entryFileNames: "main.mjs" };
  await build({
    input: join(folder, "src/main.ts"),
    platform: "node",
    plugins: [assets(folder, new Set())],
    output,
  });
  execFileSync("rm", ["-r", join(folder, "src")]);
  return join(folder, "out/main.mjs");
}

test("a bundle finds the files, folders and programs that its source names", async () => {
  await using scratch = makeScratch("assets");
  const main = await bundle(scratch.path, {
    "main.ts": 'import "./deep/reader.ts";',
    "deep/reader.ts": `import { readFileSync } from "node:fs";
      console.log(readFileSync(new URL("a.sql", import.meta.url), "utf8"));
      console.log(readFileSync(new URL("more/b.sql", new URL("../folder/", import.meta.url)), "utf8"));
      await import(new URL("program.ts", import.meta.url).href);`,
    "deep/a.sql": "file",
    "folder/more/b.sql": "folder",
    "deep/program.ts": 'console.log("program" as string); export {};',
  });
  expect(await run(process.execPath, [main])).toBe("file\nfolder\nprogram\n");
});

test.each(["import.meta.dirname", 'new URL(process.argv[2] + ".sql", import.meta.url)'])(
  "%s fails the build, and not the installed package",
  async (expression) => {
    await using scratch = makeScratch("assets");
    await expect(bundle(scratch.path, { "main.ts": `console.log(${expression});` })).rejects.toThrow(
      "Name a file as",
    );
  },
);

test("the package has the version that the command prints, and installs the parser that the tests run on", () => {
  const { version, dependencies } = manifestOf(".");
  expect(version).toBe(manifestOf("apps/cli").version);
  expect(dependencies["libpg-query"]).toBe(manifestOf("packages/postgres/node_modules/libpg-query").version);
});

test("turbo runs a task again exactly when the source of its package or of a dependency has changed", async () => {
  await using scratch = makeScratch("turbo");
  const files = execFileSync("git", ["ls-files", "-co", "--exclude-standard"], {
    cwd: root,
    encoding: "utf8",
  });
  for (const file of files.trim().split("\n"))
    if (existsSync(join(root, file))) cpSync(join(root, file), join(scratch.path, file));
  const hashes = () => {
    const options = {
      cwd: scratch.path,
      env: { ...process.env, TURBO_TELEMETRY_DISABLED: "1" },
      stdio: "pipe",
      maxBuffer: 2 ** 26,
    };
    const plan = execFileSync(
      join(root, "node_modules/.bin/turbo"),
      ["run", "typecheck", "build", "--dry=json"],
      options,
    );
    return new Map(JSON.parse(plan).tasks.map(({ taskId, hash }) => [taskId.replace("@reshard/", ""), hash]));
  };
  const invalidatedBy = (file) => {
    const before = hashes();
    appendFileSync(join(scratch.path, file), "\n");
    return [...hashes()].filter(([task, hash]) => before.get(task) !== hash).map(([task]) => task);
  };

  const byNode = invalidatedBy("packages/node/src/index.ts");
  expect(byNode).toEqual(
    expect.arrayContaining(["node#typecheck", "worker#typecheck", "cli#typecheck", "cli#build"]),
  );
  expect(byNode).not.toContain("postgres#typecheck");
  expect(invalidatedBy("packages/postgres/src/errors.ts")).toContain("router#build");
  expect(invalidatedBy("apps/dashboard/src/index.html")).toContain("cli#build");
  expect(invalidatedBy("migrations/0000_control.sql")).toContain("cli#build");
  expect(invalidatedBy("packaging/src/polyfills.ts")).toContain("cli#build");
  expect(invalidatedBy("packages/postgres/src/retry.test.ts")).toEqual([]);
});
