import * as fc from "fast-check";
import { expect, test } from "vitest";
import { decode } from "./pgoutput.ts";

const UNCHANGED = Symbol();

function int(value, size) {
  const bytes = Buffer.alloc(size);
  bytes.writeUIntBE(value, 0, size);
  return bytes;
}
const join = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
const encodeField = (field) =>
  field === null ? "n" : field === UNCHANGED ? "u" : join("b", int(field.length, 4), field);
const encodeTuple = (tag, tuple) => (tuple ? join(tag, int(tuple.length, 2), ...tuple.map(encodeField)) : "");
const encode = ({ oid, before, after, isInsert }) =>
  join(isInsert ? "I" : after ? "U" : "D", int(oid, 4), encodeTuple("O", before), encodeTuple("N", after));

const field = fc.option(fc.uint8Array().map((bytes) => Buffer.from(bytes)));
const change = (before, after, isInsert) =>
  fc.record({
    kind: fc.constant("row"),
    oid: fc.nat(2 ** 32 - 1),
    before,
    after,
    isInsert: fc.constant(isInsert),
  });
const [none, tuple] = [fc.constant(null), fc.array(field, { maxLength: 5 })];
const changes = fc.oneof(
  change(none, tuple, true),
  change(tuple, none, false),
  change(tuple, tuple, false),
  change(none, fc.array(fc.oneof(field, fc.constant(UNCHANGED))), false),
);
const holds = (...parts) => fc.assert(fc.property(...parts), { seed: 1, numRuns: 1000 });

test("a row's bytes come out as they went in, wherever the message lies in a buffer", () => {
  return holds(changes, fc.uint8Array(), (change, around) => {
    const message = encode(change);
    const decoded = decode(join(around, message, around), around.length, around.length + message.length);
    const fields = (tuple) => tuple?.map((field) => join(encodeField(field)));
    expect({ ...decoded, before: decoded.before?.fields(), after: decoded.after?.fields() }).toEqual({
      ...change,
      before: fields(change.before),
      after: fields(change.after),
    });
  });
});

test("a message that is cut short within a tuple is refused", () => {
  return holds(changes, fc.nat(), (change, at) => {
    const message = encode(change);
    const last = encodeTuple("N", change.after ?? change.before);
    const end = message.length - 1 - (at % (last.length - 1));
    expect(() => decode(message.subarray(0, end))).toThrow(RangeError);
    expect(() => decode(message, 0, end)).toThrow(RangeError);
  });
});

test("any bytes are either refused or decoded to no more than they hold", () => {
  return holds(
    fc.constantFrom(..."BCRIUDTYOM?"),
    fc.uint8Array({ size: "medium", max: 120 }),
    (type, bytes) => {
      let decoded: ReturnType<typeof decode>;
      try {
        decoded = decode(join(type, bytes));
      } catch (error) {
        return void expect(
          error instanceof RangeError || /^pgoutput sent/.test(error.message),
          error.message,
        ).toBe(true);
      }
      const parts =
        decoded?.columns ??
        decoded?.oids ??
        [decoded?.before, decoded?.after].flatMap((tuple) => tuple?.fields() ?? []);
      expect(parts.length).toBeLessThanOrEqual(bytes.length);
    },
  );
});
