import { resumeChanges } from "@reshard/worker";
import type { Feature } from "../feature.ts";
import { homeRoutes } from "./home/routes.ts";
import { routingRoutes } from "./reshape/routes.ts";
import { keyspaceRoutes } from "./routes.ts";

export const keyspaces: Feature = {
  routes(api, control, closing) {
    keyspaceRoutes(api, control, closing);
    routingRoutes(api, control);
    homeRoutes(api, control);
  },
  start: resumeChanges,
};
