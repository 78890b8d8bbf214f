// The shapes that a client can check before it asks, without loading the server.
export { nameSchema } from "./http/shapes.ts";
export { keyspaceRequest } from "./keyspaces/request.ts";
export { nodeFields } from "./nodes/request.ts";
