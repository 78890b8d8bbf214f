// This folder holds every use of what pg does not document. pg's version is pinned, and driver.test.ts checks each
// assumption against a real server. The router imports only this entry, so it loads nothing but pg.
export { isLoginRefused, sqlState, transientCause } from "../errors.ts";
export { backendPid, closeStatement, isDriverLoginError, onMessages } from "./client.ts";
export { configOf, locationOf } from "./config.ts";
export { FramedQuery, type FramingStatement } from "./framed-query.ts";
