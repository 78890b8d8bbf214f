export type Pattern = string | RegExp;

export interface TriggerOptions {
  /** Fire only on a connection that sent this earlier, such as to pick one transaction's COMMIT. */
  following?: Pattern;
  /** Runs while the server has not seen the bytes. */
  before?(): unknown;
  /** Runs once they are sent. The server's reply is held back meanwhile. */
  after?(): unknown;
  /** Runs once the server has begun to reply, and before the client sees that. */
  replied?(): unknown;
  /** Cuts the connection in place of passing the reply on. */
  dropReply?: boolean;
}

export interface Trigger extends TriggerOptions {
  pattern: Pattern;
  done: PromiseWithResolvers<void>;
}

const OVERLAP = 4096;

/** Where the first match that ends past `from` ends. */
function matchEnd(pattern: Pattern, text: string, from: number): number | undefined {
  const expression =
    typeof pattern === "string"
      ? new RegExp(RegExp.escape(Buffer.from(pattern).toString("latin1")), "g")
      : new RegExp(pattern, `${pattern.flags.replace("g", "")}g`);
  return text
    .matchAll(expression)
    .map((match) => match.index + match[0].length)
    .find((end) => end > from);
}

/** Watches what one client sends, across the edges of chunks. Takes a trigger that fires out of the set. */
export function createMatcher(triggers: Set<Trigger>): (chunk: Buffer) => Trigger | undefined {
  const primed = new WeakSet<Trigger>();
  let tail = "";
  return (chunk) => {
    const seen = tail.length;
    const text = tail + chunk.toString("latin1");
    tail = text.slice(-OVERLAP);
    for (const trigger of triggers) {
      const { following, pattern } = trigger;
      const from = following && !primed.has(trigger) ? matchEnd(following, text, seen) : seen;
      if (from === undefined) continue;
      primed.add(trigger);
      if (matchEnd(pattern, text, from) === undefined) continue;
      triggers.delete(trigger);
      return trigger;
    }
  };
}
