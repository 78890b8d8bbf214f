import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { join } from "node:path";

export type Ward = { pid: number; signal: NodeJS.Signals } | { path: string };
export interface Order {
  id: number;
  ward?: Ward;
}

let pipe: Socket | undefined;
let lastId = 0;

function startGuardian(): Socket {
  const guardian = spawn(process.execPath, [join(import.meta.dirname, "guardian-main.ts")], {
    cwd: "/",
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  guardian.unref();
  return (guardian.stdin as Socket).unref();
}

function send(order: Order): void {
  pipe ??= startGuardian();
  pipe.write(`${JSON.stringify(order)}\n`);
}

/** Has a process ended, or a path removed, when this process ends. Returns the function that calls that off. */
export function guard(ward: Ward): () => void {
  const id = ++lastId;
  send({ id, ward });
  return () => send({ id });
}
