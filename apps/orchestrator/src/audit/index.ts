import { auditEntrySchema, textSchema } from "@reshard/contract";
import { repeat } from "@reshard/control";
import { z } from "zod";
import type { Feature } from "../feature.ts";
import { pageSchema } from "../http/paging.ts";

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
