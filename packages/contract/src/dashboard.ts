import { z } from "zod";
import { moveViewSchema } from "./moves/answers.ts";

export const sampleSchema = z.object({
  at: z.number().describe("Seconds since 1970"),
  bytesPerSecond: z.number().nullable().describe("null where nothing was recorded"),
  lagBytes: z.number().nullable(),
});
export type Sample = z.infer<typeof sampleSchema>;

export const moveOutlineSchema = moveViewSchema.omit({ progress: true, verification: true, options: true });
export type MoveOutline = z.infer<typeof moveOutlineSchema>;
