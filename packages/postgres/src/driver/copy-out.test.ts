import { buffer, text } from "node:stream/consumers";
import { createDatabase, sharedNodes } from "@reshard/testkit";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { copyOut, Unwrapper } from "./copy-out.ts";

function frame([type, body]) {
  const message = Buffer.concat([Buffer.from(`${type}....`), body]);
  message.writeUInt32BE(4 + body.length, 1);
  return message;
}

test("wherever the network cuts the bytes, rows and other messages both come out whole", () => {
  const messages = fc.array(fc.tuple(fc.constantFrom("d", "d", "d", "N"), fc.uint8Array({ max: 110 })));
  const property = fc.property(messages, fc.array(fc.integer({ min: 1, max: 12 })), (sent, sizes) => {
    let wire = Buffer.concat(sent.map(frame));
    const [unwrapper, rows, others] = [new Unwrapper(), [], []];
    for (const size of [...sizes, wire.length]) {
      const keep = (list) => (bytes) => list.push(bytes) > 0;
      unwrapper.unwrap(wire.subarray(0, size), keep(rows), keep(others));
      wire = wire.subarray(size);
    }
    const ofType = (wanted) => sent.filter(([type]) => type === wanted);
    expect(Buffer.concat(rows)).toEqual(Buffer.concat(ofType("d").map(([, body]) => body)));
    expect(Buffer.concat(others)).toEqual(Buffer.concat(ofType("N").map(frame)));
  });
  return fc.assert(property, { seed: 1, numRuns: 1000 });
});

test("a session serves on after a copy with notices in it, and after one that fails midway", async () => {
  await using database = await createDatabase(sharedNodes()[0]);
  const client = await database.connect();
  await client.query(`create function noted(n int) returns int language plpgsql as
    $$ begin if n % 1000 = 0 then raise notice 'at %', n; end if; return n; end $$`);
  const numbers = (expression) => `copy (select ${expression} from generate_series(1, 100000) n) to stdout`;
  const expected = Array.from({ length: 100_000 }, (_, i) => `${i + 1}\n`).join("");
  expect(await text(copyOut(client, numbers("noted(n)")))).toBe(expected);
  await expect(buffer(copyOut(client, numbers("1 / (n - 90000)")))).rejects.toMatchObject({ code: "22012" });
  expect(await text(copyOut(client, numbers("n")))).toBe(expected);
  expect((await client.query("select 7 as n")).rows).toEqual([{ n: 7 }]);
  await client.end();
});
