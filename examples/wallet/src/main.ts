import { createRouter } from "@reshard/router";
import { createApp } from "./app.ts";

// pg takes the nodes' user and password from PGUSER and PGPASSWORD.
const router = await createRouter({
  url: process.env.RESHARD_URL ?? "http://127.0.0.1:7400",
  token: process.env.RESHARD_READ_TOKEN ?? "",
  keyspace: "wallet",
});
const app = createApp(router);
console.log(await app.listen({ host: "127.0.0.1", port: Number(process.env.PORT ?? 3000) }));

for (const signal of ["SIGINT", "SIGTERM"])
  process.once(signal, () => app.close().then(() => router.close()));
