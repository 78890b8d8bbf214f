import { moveEvents } from "@reshard/control";
import type { Logger } from "pino";

const troubles = /^(retry|mismatch|failover|standby-behind|slot-.*|.*-broken)$/;

/** Each event is logged by the process that recorded it. */
export function logMoveEvents(log: Logger): void {
  moveEvents.on("event", ({ move, kind, message }) => {
    const failed = kind === "state" && message.startsWith("failed");
    log[failed ? "error" : troubles.test(kind) ? "warn" : "info"]({ move, event: kind }, message);
  });
}
