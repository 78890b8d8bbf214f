import { ruleChangeSchema } from "@reshard/shardmap";
import { z } from "zod";

/** A change of rule that has begun, and that any orchestrator finishes. */
export const pendingChangeSchema = z.object({
  id: z.string(),
  change: ruleChangeSchema,
  /** The map that it starts from. */
  version: z.int(),
  /** Further changes, to follow it. */
  rest: z.array(ruleChangeSchema),
});
export type PendingChange = z.infer<typeof pendingChangeSchema>;
