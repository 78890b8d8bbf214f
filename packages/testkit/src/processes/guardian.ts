import { spawn, spawnSync } from "node:child_process";
import type { Socket } from "node:net";
import { join } from "node:path";

export type Ward = { pid: number; signal: NodeJS.Signals } | { path: string };
export interface Order {
  id: number;
  ward?: Ward;
}

const PROGRAM = join(import.meta.dirname, "guardian-main.ts");
const encode = (order: Order) => `${JSON.stringify(order)}\n`;

const open = new Set<Order>();
let pipe: Socket | undefined;
let lastId = 0;

function startGuardian(): Socket {
  const guardian = spawn(process.execPath, [PROGRAM], {
    cwd: "/",
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  guardian.unref();
  // An exit that can still wait does the guardian's work first, so that all is gone when the prompt returns.
  process.once("exit", () => {
    const input = [...open].map(encode).join("");
    if (!input || spawnSync(process.execPath, [PROGRAM], { input }).status === 0) guardian.kill("SIGKILL");
  });
  return (guardian.stdin as Socket).unref();
}

/** Has a process ended, or a path removed, when this process ends. Returns the function that calls that off. */
export function guard(ward: Ward): () => void {
  const order = { id: ++lastId, ward };
  pipe ??= startGuardian();
  open.add(order);
  pipe.write(encode(order));
  return () => {
    open.delete(order);
    pipe?.write(encode({ id: order.id }));
  };
}
