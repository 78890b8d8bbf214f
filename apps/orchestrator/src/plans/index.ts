import type { Feature } from "../feature.ts";
import { planRoutes } from "./routes.ts";
import { startRunner } from "./runner.ts";

export type * from "./view.ts";

export const plans: Feature = { routes: planRoutes, start: startRunner };
