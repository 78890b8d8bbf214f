import { startPlanRunner } from "@reshard/worker";
import type { Feature } from "../feature.ts";
import { planRoutes } from "./routes.ts";

export const plans: Feature = { routes: planRoutes, start: startPlanRunner };
