import type { Control } from "@reshard/control";
import type { Api } from "../http/api.ts";
import { confirm, examine } from "./examine.ts";
import { type DoctorReport, mend, show } from "./mend.ts";

export type { Diagnosis, DoctorReport } from "./mend.ts";

export function doctorRoutes(api: Api, control: Control): void {
  api.get("/doctor", async (): Promise<DoctorReport> => {
    const suspected = await examine(control);
    if (suspected.flat().length === 0) return { fixed: [], findings: [] };
    // A keyspace that is being registered, changed or removed looks broken until that is over.
    return {
      fixed: [],
      findings: show((await control.exclusively(() => confirm(control, suspected))).flat()),
    };
  });

  api.post("/doctor/fix", () => control.exclusively(() => mend(control)));
}
