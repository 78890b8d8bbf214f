import { textSchema } from "@reshard/contract";
import { repeat } from "@reshard/control";
import { z } from "zod";
import type { Feature } from "../feature.ts";
import { pageSchema } from "../http/paging.ts";

const auditEntrySchema = z.object({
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

const querystring = pageSchema().extend({
  user: textSchema(100).optional(),
  path: textSchema(255).optional().describe("Only requests to this path or below it, or that made it"),
  refused: z.stringbool().optional().describe("Only requests that were answered with an error"),
});

export const audit: Feature = {
  routes(api, control) {
    const description = "List who asked for which change, newest first";
    api.get(
      "/audit",
      { schema: { description, querystring, response: { 200: z.array(auditEntrySchema) } } },
      async ({ query }) =>
        (await control.audit.list(query)).map((row) => ({
          ...row,
          id: String(row.id),
          at: row.at.toISOString(),
        })),
    );
  },
  start: (control, log) => repeat("the trimming of the audit trail", 60_000, log, () => control.audit.trim()),
};
