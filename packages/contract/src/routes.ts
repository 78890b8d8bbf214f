import type { z } from "zod";
import { balancerRoutes } from "./balancers.ts";
import type { Route } from "./fields.ts";
import { holdRoutes, sidecarRoutes } from "./holds.ts";
import { keyspaceRoutes } from "./keyspaces.ts";
import { migrationRoutes } from "./migrations.ts";
import { moveRoutes } from "./moves/routes.ts";
import { nodeRoutes } from "./nodes.ts";
import { planRoutes } from "./plans/routes.ts";
import { dashboardRoutes, probeRoutes, serviceRoutes } from "./service.ts";
import { statsRoutes } from "./stats.ts";
import { webhookRoutes } from "./webhooks.ts";

/**
 * Every route of the API, by its method and path. The orchestrator must have a handler for each, the OpenAPI
 * document is made from this table, and the client takes its types from it.
 */
export const routes = {
  ...probeRoutes,
  ...serviceRoutes,
  ...nodeRoutes,
  ...keyspaceRoutes,
  ...moveRoutes,
  ...planRoutes,
  ...statsRoutes,
  ...balancerRoutes,
  ...holdRoutes,
  ...sidecarRoutes,
  ...webhookRoutes,
  ...migrationRoutes,
  ...dashboardRoutes,
} satisfies Record<string, Route>;

export type Routes = typeof routes;
export type RouteName = keyof Routes;

/** The parameters in a route's path. No path has more than one. */
export type ParamsOf<Name> = Name extends `${string}:name${string}`
  ? { name: string }
  : Name extends `${string}:id${string}`
    ? { id: string }
    : unknown;

type Responses<Name extends RouteName> = Name extends unknown
  ? Routes[Name]["response"][keyof Routes[Name]["response"]]
  : never;
type Content<Response> = Response extends z.ZodType ? z.output<Response> : string;

/** The body of a route's successful answers, as JSON gives it. */
export type AnswerOf<Name extends RouteName> = Content<Responses<Name>>;
