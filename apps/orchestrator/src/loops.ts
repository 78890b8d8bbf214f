import type { Closable, Control } from "@reshard/control";
import { resumeChanges, startMigrationRunner, upgradeNodes } from "@reshard/worker";
import type { Logger } from "pino";

export const startLoops = (control: Control, log: Logger): Closable[] => [
  upgradeNodes(control, log),
  resumeChanges(control, log),
  startMigrationRunner(control, log),
];
