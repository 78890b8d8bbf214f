import type { NodeView } from "@reshard/contract";
import { named, nameSchema, nodeFields, nodeViewSchema } from "@reshard/contract";
import type { Control, Node } from "@reshard/control";
import { addNode, changeNode, removeNode } from "@reshard/worker";
import { z } from "zod";
import type { Api } from "../http/api.ts";
import { pageOf, pageSchema } from "../http/paging.ts";

const changes = nodeFields
  .partial()
  .extend({ force: z.boolean().optional() })
  .refine(({ force, url }) => !force || url, { path: ["force"], message: "goes only with a url" });

export function nodeRoutes(api: Api, control: Control): void {
  const { nodes } = control;

  api.post(
    "/nodes",
    {
      schema: {
        description: "Registers a database as a node",
        body: nodeFields.extend({ name: nameSchema }),
        response: { 201: nodeViewSchema },
      },
    },
    async ({ body }, reply) => {
      const node = await addNode(control, { ...body, weight: body.weight ?? 1 });
      reply.status(201);
      return showNode(node);
    },
  );

  api.get(
    "/nodes",
    {
      schema: {
        description: "Lists the nodes by name",
        querystring: pageSchema(1000),
        response: { 200: z.array(nodeViewSchema) },
      },
    },
    async ({ query }) => pageOf(await nodes.list(), query).map(showNode),
  );

  api.get(
    "/nodes/:name",
    { schema: { description: "Shows a node", params: named, response: { 200: nodeViewSchema } } },
    async ({ params }) => showNode(await nodes.get(params.name)),
  );

  api.patch(
    "/nodes/:name",
    {
      schema: {
        description: "Changes a node, or points it at another server",
        params: named,
        body: changes,
        response: { 200: nodeViewSchema },
      },
    },
    ({ params: { name }, body: { force = false, ...body } }) =>
      changeNode(control, name, body, force).then(showNode),
  );

  api.delete(
    "/nodes/:name",
    {
      schema: {
        description: "Forgets a node that holds no shards",
        params: named,
        response: { 200: nodeViewSchema },
      },
    },
    ({ params: { name } }) => removeNode(control, name).then(showNode),
  );
}

export const showNode = (node: Node): NodeView => ({
  ...node,
  promotedAt: node.promotedAt?.toISOString() ?? null,
  createdAt: node.createdAt.toISOString(),
});
