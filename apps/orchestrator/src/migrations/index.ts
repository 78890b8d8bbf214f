import { startMigrationRunner } from "@reshard/worker";
import type { Feature } from "../feature.ts";
import { creationRoute } from "./create/index.ts";
import { migrationRoutes } from "./routes.ts";

export const migrations: Feature = {
  routes(api, control, closing) {
    migrationRoutes(api, control);
    creationRoute(api, control, closing);
  },
  start: startMigrationRunner,
};
