// The shapes that a client can check before it asks, without loading the server.
export { keyspaceRequest, nameSchema, nodeFields } from "@reshard/contract";
