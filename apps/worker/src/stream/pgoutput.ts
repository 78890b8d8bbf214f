import type { Lsn } from "@reshard/postgres";

/** A TOASTed value that an UPDATE left alone, and that the stream therefore does not carry. */
export const UNCHANGED = Symbol("unchanged");

export type Field = Buffer | null | typeof UNCHANGED;
export type Tuple = Field[];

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
const [NEW_TUPLE, NULL_FIELD, UNCHANGED_FIELD] = [..."Nnu"].map(code);
/** Types, origins and logical messages. */
const IGNORED = [..."YOM"].map(code);

/** Decodes a message of pgoutput's protocol 1, leaving values as bytes. Keeps no reference to `message`. */
export function decode(message: Buffer): Message | null {
  const type = message.readUInt8(0);
  switch (type) {
    case BEGIN:
      return { kind: "begin", lsn: message.readBigUInt64BE(1) };
    case COMMIT:
      return { kind: "commit", lsn: message.readBigUInt64BE(10) };
    case INSERT:
    case UPDATE:
    case DELETE:
      return decodeRow(Buffer.from(message));
    case RELATION:
      return decodeRelation(message);
    case TRUNCATE: {
      const oids: number[] = [];
      for (let i = 0; i < message.readUInt32BE(1); i++) oids.push(message.readUInt32BE(6 + 4 * i));
      return { kind: "truncate", oids };
    }
    default:
      if (IGNORED.includes(type)) return null;
      throw new Error(`pgoutput sent a message of unknown type ${type}`);
  }
}

function decodeRow(message: Buffer): RowChange {
  let before: Tuple | null = null;
  let after: Tuple | null = null;
  for (let at = 5; at < message.length; ) {
    const isNew = message[at] === NEW_TUPLE;
    const tuple: Tuple = new Array(message.readUInt16BE(at + 1));
    at += 3;
    for (let i = 0; i < tuple.length; i++) {
      const form = message.readUInt8(at++);
      if (form === NULL_FIELD) tuple[i] = null;
      // The old tuple has the value if the column is a part of the replica identity.
      else if (form === UNCHANGED_FIELD) tuple[i] = before?.[i] ?? UNCHANGED;
      else {
        const start = at + 4;
        at = start + message.readUInt32BE(at);
        if (at > message.length) throw new RangeError("pgoutput sent a value that runs past its message");
        tuple[i] = message.subarray(start, at);
      }
    }
    if (isNew) after = tuple;
    else before = tuple;
  }
  return { kind: "row", oid: message.readUInt32BE(1), before, after, isInsert: message[0] === INSERT };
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
