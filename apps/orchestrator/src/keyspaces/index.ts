import type { Feature } from "../feature.ts";
import { resumeChanges } from "./reshape/index.ts";
import { routingRoutes } from "./reshape/routes.ts";
import { keyspaceRoutes } from "./routes.ts";

export type { ReferenceView, Rehearsal } from "./answers.ts";
export type { RoutingAnswer } from "./reshape/routes.ts";

export const keyspaces: Feature = {
  routes(api, control, closing) {
    keyspaceRoutes(api, control, closing);
    routingRoutes(api, control);
  },
  start: resumeChanges,
};
