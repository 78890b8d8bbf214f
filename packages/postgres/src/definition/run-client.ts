import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type FileHandle, open, unlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { locationOf } from "../driver/config.ts";
import { unlockedKey } from "../tls.ts";
import { tlsSettings, withoutParameters } from "../url.ts";

const MAX_OUTPUT_BYTES = 256 * 1024 * 1024;

/** Runs a libpq program on a database and returns its output. No secret goes on the command line. */
export async function runClient(
  program: string,
  args: string[],
  databaseUrl: string,
  { applicationName, signal }: { applicationName: string; signal: AbortSignal },
): Promise<Buffer> {
  // libpq has no variable for sslpassword, so the program inherits the opened key instead.
  const tls = tlsSettings(databaseUrl);
  const key = tls.passphrase && tls.mode !== "disable" && unlockedKey(tls);
  await using keyFile = key ? await namelessFile(key) : undefined;
  const url = withoutParameters(databaseUrl, /password|^application_name$/i);
  url.password = "";
  if (keyFile) url.search += `${url.search && "&"}sslkey=/dev/fd/3`;

  const { password } = locationOf(databaseUrl);
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("RESHARD_"));
  const child = spawn(program, [...args, `--dbname=${url}`], {
    env: {
      ...Object.fromEntries(inherited),
      ...(password && { PGPASSWORD: password }),
      PGAPPNAME: applicationName,
      PGCONNECT_TIMEOUT: "5",
      LC_MESSAGES: "C",
    },
    stdio: ["ignore", "pipe", "pipe", keyFile?.fd ?? "ignore"],
    signal,
  });
  const [output, said, [code, killer]] = await Promise.all([
    collect(child.stdout as Readable),
    collect(child.stderr as Readable),
    once(child, "close"),
  ]).finally(() => child.kill());
  if (code !== 0) throw new Error(String(said).trim() || `it ended with ${killer ?? code}`);
  return output;
}

/** Loses its name while still empty, so that no crash leaves its content behind. */
async function namelessFile(content: string): Promise<FileHandle> {
  const path = join(tmpdir(), `reshard-${randomUUID()}`);
  const file = await open(path, "wx+", 0o600);
  try {
    await unlink(path);
    await file.write(content, 0);
    return file;
  } catch (error) {
    await file.close();
    throw error;
  }
}

async function collect(stream: Readable): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of stream) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > MAX_OUTPUT_BYTES) throw new Error("its output is larger than 256 MB");
  }
  return Buffer.concat(chunks);
}
