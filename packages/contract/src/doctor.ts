import { findingSchema } from "@reshard/shardmap";
import { z } from "zod";

const diagnosisSchema = findingSchema.extend({
  fix: z.string().nullable().describe("What mending does about it. null if that is left to the operator"),
});
export type Diagnosis = z.infer<typeof diagnosisSchema>;

export const reportSchema = z.object({
  fixed: z.array(diagnosisSchema),
  findings: z.array(diagnosisSchema),
  busy: z
    .array(z.object({ keyspace: z.string(), with: z.string() }))
    .optional()
    .describe("The keyspaces that cannot be judged until a change of them ends. Absent if there is none"),
});
export type DoctorReport = z.infer<typeof reportSchema>;
