import type { nodeRoutes } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { inspect } from "@reshard/layouts";
import { blame } from "@reshard/node";
import { withClient } from "@reshard/postgres";
import { addNode, changeNode, removeNode } from "@reshard/worker";
import type { Handlers } from "../http/handlers.ts";
import { disconnectSignal, pageOf } from "../http/handlers.ts";

export const nodeHandlers = (control: Control): Handlers<typeof nodeRoutes> => ({
  "POST /nodes": ({ body }) => addNode(control, { ...body, weight: body.weight ?? 1 }),

  "GET /nodes": async ({ query }) => pageOf(await control.nodes.list(), query),

  "GET /nodes/:name": ({ params }) => control.nodes.get(params.name),

  "PATCH /nodes/:name": ({ params, body: { force = false, ...changes } }) =>
    changeNode(control, params.name, changes, force),

  "DELETE /nodes/:name": ({ params }) => removeNode(control, params.name),

  async "POST /nodes/:name/inspect"({ params: { name }, body }, reply) {
    const signal = disconnectSignal(reply);
    const node = await control.nodeAddress(name);
    const found = await withClient(node, (client) => inspect(client, body), { signal }).catch(blame(name));
    const { name: keyspace, ...rest } = found.draft;
    return { ...found, draft: { name: keyspace, nodes: [name], ...rest } };
  },

  "POST /nodes/:name/claim": async ({ params, body: { keyspace, shards } }) => ({
    keyspace,
    shards: await control.operations.request("claim-shards", { node: params.name, keyspace, shards }),
  }),
});
