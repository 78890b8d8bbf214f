import type { Socket } from "node:net";
import { createMatcher, type Trigger } from "./trigger.ts";

const write = (socket: Socket, chunk: Buffer) => new Promise((resolve) => socket.write(chunk, resolve));

/** One client's connection through the proxy. */
export class Link {
  readonly closed: Promise<unknown>;
  readonly #sockets: Socket[];
  readonly #latency: () => unknown;
  #frozen?: PromiseWithResolvers<void>;
  #heldReply?: { arrived(): void; released: Promise<unknown> };

  constructor(
    client: Socket,
    server: Socket,
    triggers: Set<Trigger>,
    latency: () => unknown,
    onSent: (chunk: Buffer) => void,
  ) {
    this.#sockets = [client, server];
    this.#latency = latency;
    for (const socket of this.#sockets) socket.setNoDelay().on("error", () => {});
    const match = createMatcher(triggers);
    this.closed = Promise.all([
      this.#pump(client, server, (chunk) => {
        onSent(chunk);
        const trigger = match(chunk);
        return trigger ? this.#fire(trigger, server, chunk) : write(server, chunk);
      }),
      this.#pump(server, client, async (chunk) => {
        this.#heldReply?.arrived();
        await this.#heldReply?.released;
        await this.#frozen?.promise;
        await write(client, chunk);
      }),
    ]);
  }

  freeze(): void {
    this.#frozen ??= Promise.withResolvers();
  }

  thaw(): void {
    this.#frozen?.resolve();
    this.#frozen = undefined;
  }

  cut(): void {
    for (const socket of this.#sockets) socket.destroy();
    this.thaw();
  }

  async #pump(from: Socket, to: Socket, forward: (chunk: Buffer) => Promise<unknown>): Promise<void> {
    try {
      for await (const chunk of from) {
        await this.#latency();
        await this.#frozen?.promise;
        await forward(chunk);
      }
    } catch {
      // A reset is passed on as a close.
    }
    await this.#frozen?.promise;
    to.destroySoon();
  }

  async #fire(trigger: Trigger, server: Socket, chunk: Buffer): Promise<void> {
    const [reply, release] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
    try {
      await trigger.before?.();
      await this.#frozen?.promise;
      this.#heldReply = { arrived: reply.resolve, released: release.promise };
      await write(server, chunk);
      await trigger.after?.();
    } catch (error) {
      trigger.done.reject(error);
    }
    // Not awaited: the server may need more of the client's bytes before it replies.
    const finish = async () => {
      if (this.#heldReply && (trigger.replied || trigger.dropReply)) {
        await Promise.race([reply.promise, this.closed]);
        await trigger.replied?.();
      }
      if (trigger.dropReply) this.cut();
    };
    finish().then(trigger.done.resolve, trigger.done.reject).finally(release.resolve);
  }
}
