import { spawn, spawnSync } from "node:child_process";
import type { Socket } from "node:net";
import { fileURLToPath } from "node:url";
import { stillRunning } from "./tree.ts";

export type Ward = { pid: number; signal: NodeJS.Signals } | { path: string };
export interface Order {
  id: number;
  ward?: Ward;
}

const PROGRAM = fileURLToPath(new URL("guardian-main.ts", import.meta.url));
const encode = (order: Order) => `${JSON.stringify(order)}\n`;

const open = new Set<Order>();
let pipe: Socket | undefined;
let lastId = 0;

/** Even a killed process needs its turn on a CPU to end. */
function blockUntilEnded(pid: number): void {
  const never = new Int32Array(new SharedArrayBuffer(4));
  for (let polls = 0; polls < 1000 && stillRunning([pid]).length > 0; polls++) Atomics.wait(never, 0, 0, 5);
}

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
    if (input && spawnSync(process.execPath, [PROGRAM], { input }).status !== 0) return;
    guardian.kill("SIGKILL");
    blockUntilEnded(guardian.pid as number);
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
