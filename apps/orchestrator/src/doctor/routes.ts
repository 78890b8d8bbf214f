import type { Control } from "@reshard/control";
import type { Api } from "../http/api.ts";
import { confirm, examine } from "./examine.ts";
import { type DoctorReport, mend, reportSchema, show } from "./mend.ts";

export type { Diagnosis, DoctorReport } from "./mend.ts";

const described = (description: string) => ({ schema: { description, response: { 200: reportSchema } } });

export function doctorRoutes(api: Api, control: Control): void {
  api.get(
    "/doctor",
    described("Compare the maps and the ledger with the nodes"),
    async (): Promise<DoctorReport> => {
      const suspected = await examine(control);
      if (suspected.flat().length === 0) return { fixed: [], findings: [] };
      // A keyspace that is being registered, changed or removed looks broken until that is over.
      return {
        fixed: [],
        findings: show((await control.exclusively(() => confirm(control, suspected))).flat()),
      };
    },
  );

  api.post("/doctor/fix", described("Mend what is safe to mend, and list what remains"), () =>
    control.exclusively(() => mend(control)),
  );
}
