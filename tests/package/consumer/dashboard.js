// The installed package bundles the dashboard from its own files and dependencies.
import assert from "node:assert/strict";

const page = await fetch(process.env.RESHARD_URL);
assert.match(await page.text(), /src="main\.js"/);
for (const [name, text] of [
  ["main.js", /Shard map/],
  ["style.css", /\.uplot/],
]) {
  const file = await fetch(new URL(name, page.url));
  assert.equal(file.status, 200, `${name} is not served`);
  const content = await file.text();
  assert.match(content, text);
  assert.doesNotMatch(content, /React\.createElement/, "the views are compiled for another library");
}
console.log("The dashboard is served.");
