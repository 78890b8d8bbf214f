import { homedir } from "node:os";
import { join } from "node:path";
import { unescape as decode } from "node:querystring";

// URLSearchParams reads and writes a space as +, which to libpq is a plus.
const pairsOf = (url: URL) => url.search.slice(1).split("&").filter(Boolean);

function entryOf(pair: string): [string, string] {
  const [name = "", ...value] = pair.split("=");
  return [decode(name), decode(value.join("="))];
}

export function parametersOf(url: string): Map<string, string> {
  return new Map(pairsOf(new URL(url)).map(entryOf));
}

export function withoutParameters(text: string, names: RegExp): URL {
  const url = new URL(text);
  url.search = pairsOf(url)
    .filter((pair) => !names.test(entryOf(pair)[0]))
    .join("&");
  return url;
}

/** A fault of TLS settings or certificates, which a retry does not fix. */
export class TlsError extends Error {}

const VERSIONS = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"] as const;
const MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"] as const;

/** libpq's parameters for TLS, and the variables that stand in for them. */
const VARIABLES = {
  sslmode: "PGSSLMODE",
  sslrootcert: "PGSSLROOTCERT",
  sslcrl: "PGSSLCRL",
  sslcert: "PGSSLCERT",
  sslkey: "PGSSLKEY",
  sslpassword: "",
  sslsni: "PGSSLSNI",
  sslnegotiation: "PGSSLNEGOTIATION",
  ssl_min_protocol_version: "PGSSLMINPROTOCOLVERSION",
  ssl_max_protocol_version: "PGSSLMAXPROTOCOLVERSION",
  channel_binding: "PGCHANNELBINDING",
};
type Name = keyof typeof VARIABLES;

export const TLS_PARAMETER = /^(ssl|channel_binding$)/i;

/** libpq's other demands on a connection, with the values that demand nothing. To ignore one would weaken it. */
const UNSUPPORTED: [parameter: string, variable: string, harmless: string[]][] = [
  ["requiressl", "PGREQUIRESSL", ["0"]],
  ["require_auth", "PGREQUIREAUTH", []],
  ["requirepeer", "PGREQUIREPEER", []],
  ["gssencmode", "PGGSSENCMODE", ["disable", "prefer"]],
  ["sslcrldir", "PGSSLCRLDIR", []],
  ["sslcertmode", "PGSSLCERTMODE", ["allow"]],
  ["service", "", []],
];

function refuseUnsupported(given: Map<string, string>): void {
  for (const [parameter, variable, harmless] of UNSUPPORTED) {
    const value = given.get(parameter) ?? process.env[variable];
    if (value && !harmless.includes(value))
      throw new TlsError(`${given.has(parameter) ? parameter : variable} is not supported, so remove it`);
  }
}

export type TlsSettings = ReturnType<typeof tlsSettings>;

/** From the URL, else the environment, else libpq's defaults. No message repeats a value. */
export function tlsSettings(url: string) {
  const given = parametersOf(url);
  // libpq reads JDBC's spelling too.
  if (given.get("ssl") === "true" && given.delete("ssl") && !given.has("sslmode"))
    given.set("sslmode", "require");
  if ([...given.keys()].some((name) => TLS_PARAMETER.test(name) && !Object.hasOwn(VARIABLES, name)))
    throw new TlsError(`the URL has a TLS parameter other than ${Object.keys(VARIABLES).join(", ")}`);
  refuseUnsupported(given);

  const read = (name: Name) => given.get(name) || process.env[VARIABLES[name]] || undefined;
  const file = (name: Name, usual: string) => read(name) ?? join(homedir(), ".postgresql", usual);
  function choice<const T extends string>(name: Name, values: readonly T[], usual: T): T {
    const value = (given.get(name) ?? read(name) ?? usual) as T;
    if (!values.includes(value)) throw new TlsError(`${name} must be one of ${values.join(", ")}`);
    return value;
  }

  const rootFile = file("sslrootcert", "root.crt");
  const mode = choice("sslmode", MODES, rootFile === "system" ? "verify-full" : "prefer");
  // Anyone can get a certificate from a public authority, so only the name in it proves anything.
  if (rootFile === "system" && mode !== "verify-full")
    throw new TlsError("sslrootcert=system needs sslmode=verify-full");
  const direct = choice("sslnegotiation", ["postgres", "direct"], "postgres") === "direct";
  if (direct && MODES.indexOf(mode) < MODES.indexOf("require"))
    throw new TlsError("sslnegotiation=direct needs sslmode=require or stronger");
  return {
    mode,
    direct,
    rootFile,
    revokedFile: file("sslcrl", "root.crl"),
    certificateFile: file("sslcert", "postgresql.crt"),
    keyFile: file("sslkey", "postgresql.key"),
    passphrase: read("sslpassword"),
    sendsName: choice("sslsni", ["0", "1"], "1") === "1",
    minVersion: choice("ssl_min_protocol_version", VERSIONS, "TLSv1.2"),
    maxVersion: choice("ssl_max_protocol_version", VERSIONS, "TLSv1.3"),
    bindsChannel: choice("channel_binding", ["disable", "prefer", "require"], "prefer") === "require",
  };
}
