import { ApiClient, type ClientSettings } from "@reshard/contract/client";
import { messageOf } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap/error";
import { pino } from "pino";
import { heading } from "./aliases.ts";
import { AdminConsole } from "./console.ts";
import { AliasFile } from "./file.ts";
import { Guard } from "./guard.ts";
import { Reconciler, releaseAll } from "./reconciler.ts";
import { Sidecar, type SidecarSettings } from "./sidecar.ts";

export { runGuard } from "./guard.ts";

/** Keeps the aliases of the PgBouncer at `url` current until SIGTERM or SIGINT. */
export async function runSidecar(
  orchestrator: ClientSettings,
  url: string,
  path: string,
  settings: SidecarSettings,
): Promise<void> {
  const api = new ApiClient({ ...orchestrator, timeoutMs: 4000 });
  const file = new AliasFile(path);
  const text = (await file.read()).trim();
  if (text !== "" && !text.startsWith(heading(settings.keyspace))) {
    throw new ReshardError(
      "alias-file-foreign",
      `${path} was not written by the sidecar of keyspace ${settings.keyspace}, and would be overwritten`,
    );
  }

  const log = pino();
  const admin = new AdminConsole(url);
  const guard = new Guard({ url, file: path });
  const reconciler = new Reconciler(admin, file, settings.keyspace, settings);
  const sidecar = new Sidecar(settings, { api, admin, reconciler, guard, log });
  process.on("SIGTERM", () => sidecar.stop()).on("SIGINT", () => sidecar.stop());
  const release = () =>
    releaseAll(admin, file).catch((error) => {
      log.warn({ reason: messageOf(error) }, "could not check for paused aliases");
      guard.detach();
    });
  try {
    // An earlier sidecar may have been killed together with its guard.
    if (text !== "") await release();
    await sidecar.run();
    await release();
    log.info("stopped");
  } finally {
    guard.kill();
    admin.close();
  }
}
