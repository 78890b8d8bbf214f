import { chmodSync, chownSync, copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { run, serverUser, startPostgres } from "@reshard/testkit";

export const KEY_PASSWORD = "SECRET +&=%41'\\é SECRET ";

/** Two authorities, a server certificate for 127.0.0.1, the client's, whose key has a password, and revocations. */
export async function makeCertificates(folder) {
  const file = (name) => join(folder, name);
  const make = (name, ...more) =>
    run("openssl", [
      ...["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-days", "2"],
      ...["-subj", `/CN=${name}`, "-keyout", file(`${name}.key`), "-out", file(`${name}.crt`), ...more],
    ]);
  const signed = ["-CA", file("ca.crt"), "-CAkey", file("ca.key"), "-addext", "basicConstraints=CA:FALSE"];
  writeFileSync(file("passphrase"), KEY_PASSWORD);
  await make("ca", "-noenc");
  await make("other-ca", "-noenc");
  await make("server", "-noenc", ...signed, "-addext", "subjectAltName=IP:127.0.0.1");
  await make("mover", "-passout", `file:${file("passphrase")}`, ...signed);
  writeFileSync(file("index"), "");
  writeFileSync(
    file("ca.cnf"),
    `[ca]\ndefault_ca=own\n[own]\ndatabase=${file("index")}\ndefault_md=sha256\n`,
  );
  const authority = ["ca", "-config", file("ca.cnf"), "-cert", file("ca.crt"), "-keyfile", file("ca.key")];
  const list = (name) => run("openssl", [...authority, "-gencrl", "-crldays", "2", "-out", file(name)]);
  await list("empty.crl");
  await run("openssl", [...authority, "-revoke", file("server.crt")]);
  await list("revoked.crl");
  await run("openssl", ["crl", "-text", "-in", file("empty.crl"), "-out", file("described.crl")]);
  return file;
}

/** `postgres` may connect either way, for the test's own use. The rules decide for every other role. */
export async function startTlsServer(file, rules) {
  const settings = { fsync: "off" };
  const server = await startPostgres({ settings });
  await server.stop();
  const owner = serverUser();
  for (const name of ["ca.crt", "server.crt", "server.key"]) {
    const copy = join(server.dataDirectory, name);
    copyFileSync(file(name), copy);
    chmodSync(copy, 0o600);
    if (owner) chownSync(copy, owner.uid, owner.gid);
  }
  const write = (name, lines) => writeFileSync(join(server.dataDirectory, name), `${lines.join("\n")}\n`);
  write("postgresql.auto.conf", [
    "ssl = on",
    "ssl_ca_file = 'ca.crt'",
    `unix_socket_directories = '${server.dataDirectory}'`,
  ]);
  write("pg_hba.conf", ["host all postgres all scram-sha-256", "local all postgres scram-sha-256", ...rules]);
  await server.start();
  return server;
}

/** The URL with another login and parameters, percent-encoded as libpq reads them. */
export function urlWith(base, { user, pass, host, ...parameters }) {
  const url = new URL(base);
  if (user !== undefined) url.username = user;
  if (pass !== undefined) url.password = encodeURIComponent(pass);
  if (host) url.hostname = host;
  url.search = Object.entries(parameters)
    .map(([name, value]) => `${name}=${encodeURIComponent(value)}`)
    .join("&");
  return url.href;
}
