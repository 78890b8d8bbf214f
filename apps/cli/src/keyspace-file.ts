import { readFile, writeFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { ReshardError } from "@reshard/shardmap";
import { parse, stringify } from "yaml";

/** A file in UTF-8, less any byte order mark, or standard input for "-". */
export async function readText(file: string): Promise<string> {
  const bytes = await (file === "-" ? buffer(process.stdin) : readFile(file));
  return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
}

/** A keyspace's description as the API takes it, from a JSON or YAML file, or from standard input for "-". */
export async function readKeyspaceFile(file: string): Promise<Record<string, unknown>> {
  let content: unknown;
  try {
    content = parse(await readText(file), { merge: true });
  } catch (error) {
    const [reason] = (error as Error).message.split(/:?\n/);
    throw invalid(`Cannot read ${file}: ${reason}`);
  }
  if (content && typeof content === "object" && !Array.isArray(content)) return { ...content };
  throw invalid(`${file} does not describe a keyspace`);
}

const invalid = (message: string) =>
  new ReshardError(
    "invalid-file",
    message,
    "Give JSON or YAML in UTF-8, as `reshard inspect --out` writes it.",
  );

export async function writeKeyspaceFile(file: string, keyspace: object): Promise<void> {
  const text = /\.ya?ml$/i.test(file)
    ? stringify(keyspace, { aliasDuplicateObjects: false })
    : `${JSON.stringify(keyspace, null, 2)}\n`;
  await writeFile(file, text).catch((error) => {
    throw new ReshardError("invalid-file", `Cannot write ${file}: ${error.message}`, "Choose another --out.");
  });
}
