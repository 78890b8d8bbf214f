import { Readable } from "node:stream";
import type pg from "pg";
import { socketOf } from "./client.ts";

const COPY_DATA = "d".charCodeAt(0);
const HEADER = 5;

/**
 * Splits a server's bytes into the payload of its CopyData messages and all other messages, whole. It
 * closes the gaps within each chunk, so a row costs one move of memory and no object.
 */
export class Unwrapper {
  /** The start of a header that the last chunk cut in two. */
  #torn: Buffer | null = null;
  #left = 0;
  #isData = false;

  /** `other` answers whether the copy goes on. If not, it also gets all that follows. */
  unwrap(chunk: Buffer, data: (bytes: Buffer) => void, other: (bytes: Buffer) => boolean): void {
    const bytes = this.#torn ? Buffer.concat([this.#torn, chunk]) : chunk;
    this.#torn = null;
    let [at, first, end] = [0, 0, 0];
    while (at < bytes.length) {
      if (this.#left === 0) {
        if (at + HEADER > bytes.length) {
          this.#torn = bytes.subarray(at);
          break;
        }
        this.#isData = bytes[at] === COPY_DATA;
        this.#left = 1 + bytes.readUInt32BE(at + 1);
        if (this.#isData) {
          at += HEADER;
          this.#left -= HEADER;
        }
      }
      const size = Math.min(this.#left, bytes.length - at);
      this.#left -= size;
      if (this.#isData) {
        bytes.copyWithin(end, at, at + size);
        end += size;
      } else {
        if (end > first) data(bytes.subarray(first, end));
        first = end = at + size;
        if (!other(bytes.subarray(at, end))) return void other(bytes.subarray(end));
      }
      at += size;
    }
    if (end > first) data(bytes.subarray(first, end));
  }
}

/**
 * The output of a COPY TO STDOUT. The server sends a message for each row, and pg and pg-copy-streams
 * both make objects of each. A caller that stops reading must close the connection.
 */
export function copyOut(client: pg.Client, text: string): Readable {
  const socket = socketOf(client);
  const output = new Readable({ highWaterMark: 256 * 1024, read: () => void socket.resume() });
  const unwrapper = new Unwrapper();
  let parse: ((bytes: Buffer) => void) | undefined;

  const data = (bytes: Buffer) => void (output.push(bytes) || socket.pause());
  const other = (bytes: Buffer) => {
    if (parse) parse(bytes);
    else if (bytes.length > 0) socket.emit("data", bytes);
    return parse !== undefined;
  };
  const listen = (chunk: Buffer) => unwrapper.unwrap(chunk, data, other);
  const giveBack = () => {
    if (parse) socket.off("data", listen).on("data", parse).resume();
    parse = undefined;
  };

  client.query({
    submit(connection: pg.Connection) {
      [parse] = socket.listeners("data") as (typeof parse)[];
      socket.removeAllListeners("data").on("data", listen);
      connection.query(text);
    },
    handleCommandComplete() {},
    handleReadyForQuery() {
      giveBack();
      output.push(null);
    },
    handleError(error: Error) {
      giveBack();
      output.destroy(error);
    },
  } as pg.Submittable);
  return output;
}
