import { z } from "zod";

export const findingSchema = z.object({
  code: z.string(),
  object: z.string(),
  message: z.string(),
  hint: z.string(),
});

/** One thing that stands in the way, with the object it concerns and the remedy. */
export type Finding = z.infer<typeof findingSchema>;
