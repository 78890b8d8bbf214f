import { execFileSync } from "node:child_process";
import { realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";

export interface User {
  uid: number;
  gid: number;
}

export const isRoot = process.getuid?.() === 0;

function lookUp(name: string): User | undefined {
  const id = (flag: string) => Number(execFileSync("id", [flag, name], { encoding: "utf8", stdio: "pipe" }));
  try {
    return { uid: id("-u"), gid: id("-g") };
  } catch {
    return undefined;
  }
}

let unprivileged: User | undefined;

/** Who runs the servers, if not we: PostgreSQL refuses to run as root. */
export function serverUser(): User | undefined {
  if (isRoot) unprivileged ??= lookUp("postgres") ?? lookUp("nobody") ?? { uid: 65534, gid: 65534 };
  return unprivileged;
}

export function serverUserReaches(path: string): boolean {
  if (!isRoot) return true;
  for (let step = realpathSync(path); step !== "/"; step = dirname(step)) {
    if ((statSync(step).mode & 0o001) === 0) return false;
  }
  return true;
}
