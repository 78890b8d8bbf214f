import type { SidecarOrders, SidecarView } from "@reshard/contract";
import { sidecarOrdersSchema, sidecarReportSchema, sidecarViewSchema } from "@reshard/contract";
import { repeat, type Sidecar } from "@reshard/control";
import { z } from "zod";
import type { Feature } from "../feature.ts";
import { pageSchema } from "../http/paging.ts";

const longPollMs = 1000;
/** No notification tells that a pause has run out. */
const pausedPollMs = 25;
const deafAfterMs = 3000;

const params = z.strictObject({ id: z.guid() });
const page = pageSchema(1000);

function show({ id, name, keyspace, silent, awaited, version, problem, seenAt }: Sidecar): SidecarView {
  const state = silent ? "silent" : problem === null ? "ready" : "failing";
  return { id, name, keyspace, state, awaited, version, problem, seenAt: seenAt.toISOString() };
}

export const sidecars: Feature = {
  routes(api, control, closing) {
    api.put(
      "/sidecars/:id",
      {
        schema: {
          description: "Report a sidecar's state, and wait up to a second for orders that differ from it.",
          params,
          body: sidecarReportSchema,
          response: { 200: sidecarOrdersSchema },
        },
        config: { heartbeat: true },
      },
      async (request): Promise<SidecarOrders> => {
        const report = { id: request.params.id, ...request.body };
        await control.keyspaces.get(report.keyspace);
        await control.sidecars.report(report);
        const over = new AbortController();
        using _timer = setTimeout(() => over.abort(), report.paused.length > 0 ? pausedPollMs : longPollMs);
        return await control.sidecars.orders(report, closing.aborted ? closing : over.signal);
      },
    );

    api.get(
      "/sidecars",
      {
        schema: {
          description: "List the PgBouncer sidecars heard from within an hour.",
          querystring: page,
          response: { 200: z.array(sidecarViewSchema) },
        },
      },
      async ({ query }) => (await control.sidecars.list(query)).map(show),
    );
  },

  start(control, log) {
    let [since, last] = [performance.now(), performance.now()];
    const watch = repeat("the search for dead sidecars", 1000, log, async () => {
      // It may have been this process that was frozen, or cut off from the control database.
      await control.ping();
      if (performance.now() - last > deafAfterMs) since = performance.now();
      last = performance.now();
      for (const { name, keyspace, problem } of await control.sidecars.giveUp(last - since))
        log.warn({ sidecar: name, keyspace, problem }, "cutovers no longer wait for a sidecar");
    });
    return watch;
  },
};
