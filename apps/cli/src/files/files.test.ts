import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeScratch } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { readKeyspaceFile } from "./keyspace.ts";

const folder = makeScratch("files");
afterAll(() => folder[Symbol.asyncDispose]());

function read(content) {
  const file = join(folder.path, "file");
  writeFileSync(file, content);
  return readKeyspaceFile(file);
}

test("a key that looks like a number in another spelling stays the key that was written", async () => {
  expect(await read("\uFEFFkeys: [007, 1e3, 0x10, 42]\rweight: 0.5\r")).toEqual({
    keys: ["007", "1e3", "0x10", 42],
    weight: 0.5,
  });
});

test.each([
  ["```yaml\nname: a\n```\n", "line 1 is a Markdown fence"],
  ['// mine\n{"name":"a"}', "line 1 is a comment"],
  ["nodes: []\nname:\u00a0a\nlayout: {}\n", "line 2 has a no-break space"],
  ["name: a\n---\nname: b\n", "more than one document"],
  ["name: !Ref a\n", "Unresolved tag"],
  ["name: a\nname: b\n", "must be unique at line 2"],
  [Buffer.from("name: a\n", "utf16le"), "UTF-16"],
  [Buffer.alloc(5 * 2 ** 20, " "), "over 4 MB"],
])("a file that cannot be read is refused with the cause (%#)", async (content, cause) => {
  await expect(read(content)).rejects.toMatchObject({
    code: "invalid-file",
    message: expect.stringContaining(cause),
  });
});
