import { chownSync, mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { guard } from "./guardian.ts";
import { serverUserReaches, type User } from "./user.ts";

export interface Scratch extends AsyncDisposable {
  path: string;
}

/** A private temporary folder that does not outlive this process. */
export function makeScratch(label: string, owner?: User): Scratch {
  const parent = owner && !serverUserReaches(tmpdir()) ? "/tmp" : tmpdir();
  const path = mkdtempSync(join(parent, `reshard-${label}-`));
  const release = guard({ path });
  if (owner) chownSync(path, owner.uid, owner.gid);
  return {
    path,
    async [Symbol.asyncDispose]() {
      await rm(path, { recursive: true, force: true, maxRetries: 5 });
      release();
    },
  };
}
