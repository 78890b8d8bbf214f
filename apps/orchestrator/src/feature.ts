import type { Closable, Control } from "@reshard/control";
import type { Logger } from "pino";
import type { Api } from "./http/api.ts";

/** A part of the orchestrator. `start` runs its background work, which must be safe in several processes at once. */
export interface Feature {
  routes(api: Api, control: Control, closing: AbortSignal): void;
  start?(control: Control, log: Logger): Closable;
}
