import { named } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { inspect } from "@reshard/layouts";
import { blame } from "@reshard/node";
import { withClient } from "@reshard/postgres";
import { inspectedSchema, inspectionSchema } from "@reshard/shardmap";
import type { Api } from "../http/api.ts";

export function inspectRoute(api: Api, control: Control): void {
  const schema = {
    description:
      "Draft a rows layout for the node's tables. It only reads, and answers when it has read them all",
    params: named,
    body: inspectionSchema,
    response: { 200: inspectedSchema },
  };
  api.post("/nodes/:name/inspect", { schema }, async ({ params: { name }, body }, reply) => {
    const gone = new AbortController();
    reply.raw.once("close", () => gone.abort());
    const node = await control.nodeAddress(name);
    const found = await withClient(node, (client) => inspect(client, body), { signal: gone.signal }).catch(
      blame(name),
    );
    const { name: keyspace, ...rest } = found.draft;
    return { ...found, draft: { name: keyspace, nodes: [name], ...rest } };
  });
}
