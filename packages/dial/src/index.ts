export { configOf, locationOf } from "./config.ts";
export { unlockedKey } from "./credentials.ts";
export { TlsError, tlsSettings } from "./settings.ts";
export { parametersOf, withoutParameters } from "./url.ts";
