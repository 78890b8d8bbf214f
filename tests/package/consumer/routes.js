// Writes and reads through the installed router, against the fleet of `reshard demo --keep`.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRouter } from "reshard/router";

const { RESHARD_URL: url, RESHARD_TOKEN: token, PGSERVICEFILE: services } = process.env;
const passwordOf = (node) =>
  new RegExp(`\\[${node}\\][^[]*password=(.*)`).exec(readFileSync(services, "utf8"))[1];

const router = await createRouter({
  url,
  token,
  keyspace: "bank",
  connection: ({ name }) => ({ user: "postgres", password: passwordOf(name) }),
});
const { rows } = await router.transaction("7", (client) =>
  client.query("update accounts set balance = balance where id = 1 returning id::int"),
);
assert.deepEqual(rows, [{ id: 1 }]);
await router.close();
console.log(`The router works on Node ${process.versions.node}.`);
