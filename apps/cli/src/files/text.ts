import { createReadStream } from "node:fs";

/** A file in UTF-8, less any byte order mark, or standard input for "-". Its errors say why, in a few words. */
export async function readText(file: string, maxMb: number): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of file === "-" ? process.stdin : createReadStream(file)) {
    bytes += chunk.length;
    if (bytes > maxMb * 2 ** 20) throw new Error(`it is over ${maxMb} MB`);
    chunks.push(chunk);
  }
  const text = new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks));
  if (text.includes("\0")) throw new Error("it has NUL bytes, as UTF-16 does");
  return text;
}
