import { z } from "zod";
import { sizeSchema } from "../quantities.ts";
import { textSchema } from "../shapes.ts";
import { nodeUrlSchema } from "./url.ts";

export const MAX_NODES = 1000;

export const nodeFields = z.strictObject({
  url: nodeUrlSchema,
  clientUrl: nodeUrlSchema.nullish(),
  region: textSchema(100).nullish(),
  weight: z.number().min(0).max(1e6).optional(),
  capacity: sizeSchema(2 ** 20, "1MB").nullish(),
});
