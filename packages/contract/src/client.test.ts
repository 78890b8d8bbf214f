import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { ApiClient, isOrchestratorAway } from "./client.ts";

/** A client of a server that answers with `respond(url)`: a status, a body and headers. */
async function clientOf(respond) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(`${request.method} ${request.url}`);
    const [status, body, headers] = respond(request.url);
    response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server[Symbol.asyncDispose]());
  const client = new ApiClient({ url: `http://127.0.0.1:${server.address().port}/api/`, token: "t" });
  return { client, requests };
}

test("a parameter is escaped, and one that would lead to another route is not sent", async () => {
  const { client, requests } = await clientOf(() => [200, {}]);
  await client.call("GET /keyspaces/:name/map", { name: "a/b?", query: { version: 2, after: undefined } });
  await expect(client.call("DELETE /nodes/:name", { name: ".." })).rejects.toMatchObject({
    code: "invalid-request",
  });
  expect(requests).toEqual(["GET /api/keyspaces/a%2Fb%3F/map?version=2"]);
});

test("all pages of a list are read under the same query", async () => {
  const { client, requests } = await clientOf((url) =>
    url.includes("offset") ? [200, [3]] : [200, [1, 2], { link: '<?limit=2&offset=2>; rel="next"' }],
  );
  expect(await client.all("GET /nodes", { query: { limit: 2 } })).toEqual([1, 2, 3]);
  expect(requests).toEqual(["GET /api/nodes?limit=2", "GET /api/nodes?limit=2&offset=2"]);
});

test.each([
  [503, { code: "stopping", message: "m", hint: "h" }, "stopping", true],
  [422, { code: "node-unreachable", message: "m", hint: "h" }, "node-unreachable", false],
  [422, { code: "of-a-later-release", message: "m", hint: "h" }, "of-a-later-release", false],
  [502, "<html>Bad Gateway</html>", "orchestrator-unreachable", true],
  [200, "<html>Welcome</html>", "unexpected-answer", false],
])("%i with %j is %s, and that the orchestrator is away is %s", async (status, body, code, away) => {
  const { client } = await clientOf(() => [status, body]);
  const error = await client.call("GET /whoami").catch((thrown) => thrown);
  expect([error.code, error.status, isOrchestratorAway(error)]).toEqual([code, status, away]);
});

test("the client loads no library, so that the command line starts fast", () => {
  const script = `
    const loaded = [];
    require("node:module").registerHooks({ load: (url, context, next) => (loaded.push(url), next(url, context)) });
    import(${JSON.stringify(import.meta.resolve("./client.ts"))}).then(() => console.log(loaded.join("\\n")));`;
  const loaded = execFileSync(process.execPath, ["-e", script], { encoding: "utf8" });
  expect(loaded).toContain("error-codes.ts");
  expect(loaded).not.toContain("node_modules");
});
