import { startCourier } from "@reshard/worker";
import type { Feature } from "../feature.ts";
import { webhookRoutes } from "./routes.ts";

export const webhooks: Feature = { routes: webhookRoutes, start: startCourier };
