import { randomUUID } from "node:crypto";
import { chmod, open, readFile, realpath, rename, rm, writeFile } from "node:fs/promises";
import { messageOf } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap/error";

/** The file that PgBouncer includes. */
export class AliasFile {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
  }

  /** Empty if there is none. */
  read(): Promise<string> {
    return readFile(this.path, "utf8").catch((error) => (error.code === "ENOENT" ? "" : this.#fail(error)));
  }

  /** PgBouncer may read the file at any moment, so a whole new one takes its place. */
  async replace(text: string): Promise<void> {
    const path = await realpath(this.path).catch(() => this.path);
    const next = `${path}.${randomUUID()}.tmp`;
    try {
      await writeFile(next, text, { flag: "wx" });
      // Whatever the umask: PgBouncer may run as another user, and there is no password in it.
      await chmod(next, 0o644);
      await rename(next, path);
    } catch (error) {
      await rm(next, { force: true }).catch(() => {});
      this.#fail(error);
    }
  }

  /** The last resort on a full disk, for a text as long as the present one. */
  overwrite(text: string): Promise<void> {
    return writeFile(this.path, text, { flag: "r+" });
  }

  /** Apart from `replace`, so that no client waits for the disk. */
  async flush(): Promise<void> {
    await using file = await open(this.path);
    await file.sync();
  }

  #fail(error: unknown): never {
    throw new ReshardError("alias-file-unusable", `Cannot use ${this.path}: ${messageOf(error)}`);
  }
}
