import type { Node } from "@reshard/control";
import { z } from "zod";

export const nodeViewSchema = z.object({
  name: z.string(),
  url: z.string(),
  clientUrl: z.string().nullable(),
  identity: z.string(),
  region: z.string().nullable(),
  weight: z.number(),
  capacity: z.string().nullable(),
  timeline: z.int(),
  promotedAt: z.iso.datetime().nullable(),
  settled: z.boolean(),
  createdAt: z.iso.datetime(),
});
export type NodeView = z.infer<typeof nodeViewSchema>;

export const showNode = (node: Node): NodeView => ({
  ...node,
  promotedAt: node.promotedAt?.toISOString() ?? null,
  createdAt: node.createdAt.toISOString(),
});
