import { Socket } from "node:net";
import type pg from "pg";
import { parseIntoClientConfig } from "pg-connection-string";
import { parametersOf, TLS_PARAMETER, tlsSettings, withoutParameters } from "../url.ts";
import { type Connection, Negotiation } from "./negotiation.ts";

type Location = Pick<pg.ClientConfig, "host" | "port" | "database" | "user"> & { password?: string };

/** Where a URL leads and as whom, without its TLS. */
export function locationOf(url: string): Location {
  const password = parametersOf(url).get("password");
  const parsed = parseIntoClientConfig(withoutParameters(url, TLS_PARAMETER).href) as Location;
  return { ...parsed, ...(password && { password }) };
}

/** Settings for any of pg's clients and pools, with which they connect as libpq would. */
export function configOf(url: string) {
  const settings = tlsSettings(url);
  return {
    ...locationOf(url),
    ssl: false,
    sslnegotiation: "postgres" as const,
    enableChannelBinding: settings.bindsChannel,
    // pg calls this as a method of each new connection. It is the one hook that also reaches the clients
    // which the queue's and the stream's libraries make for themselves.
    stream(this: unknown): Socket {
      new Negotiation(this as Connection, settings);
      return new Socket();
    },
  };
}
