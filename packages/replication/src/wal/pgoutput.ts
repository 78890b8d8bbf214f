import type { Lsn } from "@reshard/postgres";
import { Tuple } from "./tuple.ts";

export interface Relation {
  kind: "relation";
  oid: number;
  columns: { name: string; inIdentity: boolean }[];
}

export interface RowChange {
  kind: "row";
  oid: number;
  /** The old key or row. Null for an INSERT, and for an UPDATE that kept its key. */
  before: Tuple | null;
  /** Null for a DELETE. */
  after: Tuple | null;
  isInsert: boolean;
}

export type Message =
  /** `lsn` is where the transaction's commit record starts. */
  | { kind: "begin"; lsn: Lsn }
  /** `lsn` is where it ends. */
  | { kind: "commit"; lsn: Lsn }
  | { kind: "truncate"; oids: number[] }
  | Relation
  | RowChange;

const code = (letter: string) => letter.charCodeAt(0);
const [BEGIN, COMMIT, RELATION, INSERT, UPDATE, DELETE, TRUNCATE] = [..."BCRIUDT"].map(code);
const NEW_TUPLE = code("N");
/** Types, origins and logical messages. */
const IGNORED = [..."YOM"].map(code);

/** Decodes a message of pgoutput's protocol 1. Its tuples stay in `bytes`. */
export function decode(bytes: Buffer, start = 0, end = bytes.length): Message | null {
  const type = bytes.readUInt8(start);
  switch (type) {
    case BEGIN:
      return { kind: "begin", lsn: lsnAt(bytes, start + 1, end) };
    case COMMIT:
      return { kind: "commit", lsn: lsnAt(bytes, start + 10, end) };
    case INSERT:
    case UPDATE:
    case DELETE:
      return decodeRow(bytes, start, end);
    case RELATION:
      return decodeRelation(bytes.subarray(start, end));
    case TRUNCATE: {
      const [message, oids]: [Buffer, number[]] = [bytes.subarray(start, end), []];
      for (let i = 0; i < message.readUInt32BE(1); i++) oids.push(message.readUInt32BE(6 + 4 * i));
      return { kind: "truncate", oids };
    }
    default:
      if (IGNORED.includes(type)) return null;
      throw new Error(`pgoutput sent a message of unknown type ${type}`);
  }
}

const cutShort = () => new RangeError("pgoutput sent a message that is cut short");

function lsnAt(bytes: Buffer, at: number, end: number): Lsn {
  if (at + 8 > end) throw cutShort();
  // One BigInt where readBigUInt64BE makes four.
  const lsn = bytes.readUInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4);
  return Number.isSafeInteger(lsn) ? BigInt(lsn) : bytes.readBigUInt64BE(at);
}

function decodeRow(bytes: Buffer, start: number, end: number): RowChange {
  let before: Tuple | null = null;
  let after: Tuple | null = null;
  let at = start + 5;
  do {
    const tuple = new Tuple(bytes, at + 3, bytes.readUInt16BE(at + 1));
    if (tuple.end > end) throw cutShort();
    // The old tuple has an unchanged value if the column is a part of the replica identity.
    if (bytes[at] === NEW_TUPLE) after = before ? tuple.filledFrom(before) : tuple;
    else before = tuple;
    at = tuple.end;
  } while (at < end);
  return {
    kind: "row",
    oid: bytes.readUInt32BE(start + 1),
    before,
    after,
    isInsert: bytes[start] === INSERT,
  };
}

function decodeRelation(message: Buffer): Relation {
  let at = 5;
  const text = () => {
    const [start, end] = [at, message.indexOf(0, at)];
    if (end < 0) throw new RangeError("pgoutput sent a name that runs past its message");
    at = end + 1;
    return message.toString("utf8", start, end);
  };
  text(); // schema
  text(); // table
  const count = message.readUInt16BE(at + 1);
  at += 3;
  const columns = Array.from({ length: count }, () => {
    const inIdentity = (message.readUInt8(at++) & 1) === 1;
    const name = text();
    at += 8; // type and modifier
    return { name, inIdentity };
  });
  return { kind: "relation", oid: message.readUInt32BE(1), columns };
}
