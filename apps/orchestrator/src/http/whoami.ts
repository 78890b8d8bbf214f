import { z } from "zod";
import type { Api } from "./api.ts";

const response = { 200: z.object({ access: z.enum(["write", "read"]) }) };

export function whoamiRoute(api: Api): void {
  api.get(
    "/whoami",
    { schema: { description: "What the request's token allows", response } },
    ({ access }) => ({
      access: access === "write" ? access : ("read" as const),
    }),
  );
}
