import { z } from "zod";

export const findingSchema = z.object({
  code: z.string(),
  object: z.string(),
  message: z.string(),
  hint: z.string(),
});
