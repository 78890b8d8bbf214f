import type { nodeRoutes } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { disconnectSignal, type Handlers, pageOf } from "../http/handlers.ts";

export const nodeHandlers = (control: Control): Handlers<typeof nodeRoutes> => ({
  "POST /nodes": ({ body }) => control.operations.request("add-node", body),

  "GET /nodes": async ({ query }) => pageOf(await control.nodes.list(), query),

  "GET /nodes/:name": ({ params }) => control.nodes.get(params.name),

  "PATCH /nodes/:name": ({ params, body }) =>
    control.operations.request("change-node", { ...params, ...body }),

  "DELETE /nodes/:name": ({ params }) => control.operations.request("remove-node", params.name),

  "POST /nodes/:name/inspect": ({ params, body }, reply) =>
    control.operations.request("inspect-node", { node: params.name, request: body }, disconnectSignal(reply)),

  "POST /nodes/:name/claim": async ({ params, body: { keyspace, shards } }) => ({
    keyspace,
    shards: await control.operations.request("claim-shards", { node: params.name, keyspace, shards }),
  }),
});
