import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { onFreePort } from "@reshard/sandbox";
import { type Server, urlOf } from "../servers/database.ts";
import { Link } from "./link.ts";
import type { Pattern, Trigger, TriggerOptions } from "./trigger.ts";

export interface FaultyProxy extends AsyncDisposable {
  /** The server's URL, led through the proxy. */
  url: string;
  /** Leads another URL of the same server through the proxy. */
  rewriteUrl(url: string): string;
  readonly connections: number;
  /** How many queries the clients have sent, without TLS. */
  readonly queries: number;
  /** Closes every connection. New ones work, unless they are refused until `heal`. */
  cut(options?: { refuse?: boolean }): void;
  /** Passes nothing on, not even a close, and keeps the sockets. New connections hang too, unless spared. */
  halfOpen(options?: { spareNew?: boolean }): void;
  /** Holds everything back this long, in each direction. */
  delay(ms: number): void;
  /** Ends every fault, and delivers what was held back. */
  heal(): void;
  /** Fires once, when a client sends the pattern. Resolves when the callbacks have run. */
  on(pattern: Pattern, options?: TriggerOptions): Promise<void>;
  /** Forgets the triggers that have not fired. */
  disarm(): void;
}

/** Follows the messages that one client sends, and calls `count` for each Query and Execute. */
function queryCounter(count: () => void): (chunk: Buffer) => void {
  let [unread, toSkip, hasType] = [Buffer.alloc(0), 0, false];
  return (chunk) => {
    unread = Buffer.concat([unread, chunk]);
    for (;;) {
      const skipped = Math.min(toSkip, unread.length);
      [unread, toSkip] = [unread.subarray(skipped), toSkip - skipped];
      if (toSkip > 0 || unread.length < 5) return;
      if (hasType && "QE".includes(unread.toString("latin1", 0, 1))) count();
      toSkip = hasType ? 1 + unread.readUInt32BE(1) : unread.readUInt32BE(0);
      // The startup message has no type byte. Nor has the 8-byte request for TLS that may come before it.
      hasType ||= toSkip !== 8;
    }
  };
}

/** A TCP proxy on loopback that misbehaves on request. Its triggers cannot read TLS. */
export async function startProxy(target: Server): Promise<FaultyProxy> {
  const { hostname, port: targetPort } = new URL(urlOf(target));
  const links = new Set<Link>();
  const triggers = new Set<Trigger>();
  let newcomers: "pass" | "refuse" | "freeze" = "pass";
  let delayMs = 0;
  let queries = 0;

  const listener = createServer({ allowHalfOpen: true }, (client) => {
    if (newcomers === "refuse") return void client.destroy();
    const server = connect({ host: hostname, port: Number(targetPort || 5432), allowHalfOpen: true });
    const link = new Link(
      client,
      server,
      triggers,
      () => delayMs > 0 && sleep(delayMs),
      queryCounter(() => queries++),
    );
    if (newcomers === "freeze") link.freeze();
    links.add(link);
    link.closed.then(() => links.delete(link));
  });
  const port = await onFreePort(async (candidate) => {
    await once(listener.listen(candidate, "127.0.0.1"), "listening");
  });

  const rewriteUrl = (url: string) => Object.assign(new URL(url), { host: `127.0.0.1:${port}` }).href;
  const cut = ({ refuse = false } = {}) => {
    if (refuse) newcomers = "refuse";
    for (const link of links) link.cut();
  };

  return {
    url: rewriteUrl(urlOf(target)),
    rewriteUrl,
    get connections() {
      return links.size;
    },
    get queries() {
      return queries;
    },
    cut,
    halfOpen({ spareNew = false } = {}) {
      if (!spareNew) newcomers = "freeze";
      for (const link of links) link.freeze();
    },
    delay(ms) {
      delayMs = ms;
    },
    heal() {
      newcomers = "pass";
      delayMs = 0;
      for (const link of links) link.thaw();
    },
    on(pattern, options) {
      const done = Promise.withResolvers<void>();
      triggers.add({ ...options, pattern, done });
      return done.promise;
    },
    disarm: () => triggers.clear(),
    async [Symbol.asyncDispose]() {
      cut({ refuse: true });
      await new Promise((resolve) => listener.close(resolve));
    },
  };
}
