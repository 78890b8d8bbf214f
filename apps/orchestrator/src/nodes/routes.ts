import type { Control } from "@reshard/control";
import { ReshardError } from "@reshard/shardmap";
import { z } from "zod";
import type { Api } from "../http/api.ts";
import { pageOf, pageSchema } from "../http/paging.ts";
import { named, nameSchema } from "../http/shapes.ts";
import { refuseRegionChange } from "../moves/regions.ts";
import { admit } from "./admit.ts";
import { nodeViewSchema, showNode } from "./answers.ts";
import { release } from "./release.ts";
import { repoint } from "./repoint.ts";
import { MAX_NODES, nodeFields } from "./request.ts";
import { readUse, refuseInUse } from "./use.ts";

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
      const node = await control.exclusively(async () => {
        const fleet = await nodes.list();
        if (fleet.some(({ name }) => name === body.name)) {
          throw new ReshardError(
            "node-exists",
            `There is already a node named ${body.name}`,
            "Choose another name, or change that node with `reshard node set`.",
          );
        }
        if (fleet.length >= MAX_NODES)
          throw new ReshardError(
            "too-many-nodes",
            `A fleet has at most ${MAX_NODES} nodes`,
            "Remove a node that holds no shards.",
          );
        return nodes.save({ ...body, weight: body.weight ?? 1, ...(await admit(control, body)) });
      });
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
      control.exclusively(async () => {
        const node = await nodes.get(name);
        if (body.region !== undefined && body.region !== node.region)
          await refuseRegionChange(control, { name, region: body.region });
        if (body.url) return showNode(await repoint(control, { ...node, ...body }, force));
        return showNode(await nodes.save({ ...node, ...body, ...(await nodes.address(name)) }));
      }),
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
    ({ params: { name } }) =>
      control.exclusively(async () => {
        const node = await nodes.get(name);
        refuseInUse(name, await readUse(control, name));
        await release(control, name);
        await nodes.remove(name);
        return showNode(node);
      }),
  );
}
