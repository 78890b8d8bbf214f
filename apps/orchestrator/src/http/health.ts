import type { Control } from "@reshard/control";
import { ReshardError } from "@reshard/shardmap";
import { sharing } from "@reshard/worker";
import { z } from "zod";
import type { Api } from "./api.ts";

const ok = { status: "ok" } as const;

/** A probe is never turned away for its neighbours' requests, so a flood of them must cost one connection. */
const probe = (description: string) => ({
  schema: { description, response: { 200: z.object({ status: z.literal("ok") }) } },
  config: { public: true, rateLimit: false as const },
});

export function healthRoutes(api: Api, control: Control, closing: AbortSignal): void {
  const share = sharing<void>();
  async function ready() {
    if (closing.aborted) throw new ReshardError("stopping", "This process is stopping", "Ask another one.");
    await share("ping", () => control.ping());
    return ok;
  }
  api.get("/health", probe("The same as /health/ready"), ready);
  api.get(
    "/health/ready",
    probe("Readiness: the control database answers, and the process is not stopping"),
    ready,
  );
  api.get("/health/live", probe("Liveness: the process answers, whatever the databases do"), () => ok);
}
