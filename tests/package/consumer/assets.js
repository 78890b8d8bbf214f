// The running service of `reshard demo --keep` must find the files that were bundled with it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";

const { RESHARD_URL: url, RESHARD_TOKEN: token } = process.env;
for (const [path, text] of [
  ["/", /src="main\.js"/],
  ["/dashboard/main.js", /Shard map/],
  ["/dashboard/style.css", /\.uplot/],
  ["/docs", /swagger-ui\.js/],
  ["/docs/swagger-ui.js", /SwaggerUIBundle/],
  ["/openapi.json", /"\/moves"/],
]) {
  const answer = await fetch(url + path, { headers: { authorization: `Bearer ${token}` } });
  assert.equal(answer.status, 200, `${path} is not served`);
  const content = await answer.text();
  assert.match(content, text);
  if (path.startsWith("/dashboard/"))
    assert.doesNotMatch(content, /React\.createElement/, "the views are compiled for another library");
}

// A migration is parsed by libpg-query's WebAssembly.
writeFileSync("1_notes.sql", "create table notes (id int primary key);");
execFileSync(process.execPath, ["node_modules/.bin/reshard", "migrate", "bank", "1_notes.sql"], {
  stdio: "inherit",
});
console.log("The dashboard and the API's reference are served, and a migration runs.");
