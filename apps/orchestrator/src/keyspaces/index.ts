import type { Feature } from "../feature.ts";
import { keyspaceRoutes } from "./routes.ts";

export type { ReferenceView } from "./references.ts";
export type { Rehearsal } from "./register.ts";

export const keyspaces: Feature = { routes: keyspaceRoutes };
