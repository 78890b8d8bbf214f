import type { Feature } from "../feature.ts";
import { creationRoute } from "./create/index.ts";
import { migrationRoutes } from "./routes.ts";
import { startRunner } from "./runner.ts";

export type { Creation } from "./create/index.ts";
export type { Drift, MigrationPreview, MigrationRun, Places } from "./shapes.ts";

export const migrations: Feature = {
  routes(api, control, closing) {
    migrationRoutes(api, control);
    creationRoute(api, control, closing);
  },
  start: startRunner,
};
