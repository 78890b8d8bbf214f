// Runs in a session of its own. Its input closes however the owner ends, kill -9 included.
import { rmSync } from "node:fs";
import { createInterface } from "node:readline";
import type { Order, Ward } from "./guardian.ts";
import { endTree } from "./tree.ts";

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});

const wards = new Map<number, Ward>();
for await (const line of createInterface({ input: process.stdin })) {
  const { id, ward }: Order = JSON.parse(line);
  if (ward) wards.set(id, ward);
  else wards.delete(id);
}

const left = [...wards.values()];
await Promise.allSettled(left.map((ward) => "pid" in ward && endTree(ward.pid, ward.signal, 3000)));
for (const ward of left) {
  if ("path" in ward) rmSync(ward.path, { recursive: true, force: true, maxRetries: 5 });
}
