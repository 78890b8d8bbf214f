import { repeat } from "@reshard/control";
import type { Feature } from "../feature.ts";
import { pageRoutes } from "./page.ts";
import { Recorder } from "./recorder.ts";
import { dataRoutes } from "./routes.ts";

const recorder = new Recorder();

export const dashboard: Feature = {
  routes(api, control) {
    pageRoutes(api);
    dataRoutes(api, control, recorder);
  },
  start: (control, log) => repeat("the recording of rates", 2000, log, () => recorder.recordAll(control)),
};
