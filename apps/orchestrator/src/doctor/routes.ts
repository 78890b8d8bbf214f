import { reportSchema } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { diagnose, mend } from "@reshard/worker";
import type { Api } from "../http/api.ts";

const described = (description: string) => ({ schema: { description, response: { 200: reportSchema } } });

export function doctorRoutes(api: Api, control: Control): void {
  api.get("/doctor", described("Compare the maps and the ledger with the nodes"), () => diagnose(control));

  api.post("/doctor/fix", described("Mend what is safe to mend, and list what remains"), () => mend(control));
}
