// This folder holds every use of what pg does not document. pg's version is pinned, and driver.test.ts checks each
// assumption against a real server. This entry is the router's, and leaves out the rest of the package.
export { backendPid, closeStatement, isDriverLoginError, onMessages } from "./client.ts";
export { configOf, locationOf } from "./config.ts";
export { FramedQuery, type FramingStatement } from "./framed-query.ts";
