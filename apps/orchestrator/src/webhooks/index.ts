import { startCourier } from "@reshard/worker";
import type { Feature } from "../feature.ts";
import { webhookRoutes } from "./routes.ts";

export type { DeliveryView, WebhookView } from "./shapes.ts";

export const webhooks: Feature = { routes: webhookRoutes, start: startCourier };
