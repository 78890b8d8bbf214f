import { z } from "zod";

export const auditEntrySchema = z.object({
  id: z.string(),
  at: z.iso.datetime(),
  access: z.enum(["write", "read", "none"]).describe("The kind of token. `none` is a wrong or missing one"),
  address: z.string(),
  user: z.string().nullable().describe("The Reshard-User header: the client's word, which nothing proves"),
  method: z.string(),
  path: z.string(),
  input: z
    .unknown()
    .describe("The query and body, without URLs, SQL, secrets and free text. null unless they were valid"),
  status: z
    .int()
    .nullable()
    .describe("null while it is being served, or if the orchestrator died before it answered"),
  code: z.string().nullable().describe("The error's code"),
  location: z.string().nullable().describe("What the request made"),
});
export type AuditEntry = z.infer<typeof auditEntrySchema>;
