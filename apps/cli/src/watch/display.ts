import { printable, printLines } from "../print.ts";

/** A plain line is printed when its `text` changes, and now and then while only its `figures` do. */
export interface Step {
  key: string;
  text: string;
  figures?: string;
}

/** One reading of what is watched: as a frame for a terminal of some width, and as lines for a log. */
export interface View {
  frame(columns: number): string[];
  steps(): Step[];
}

export interface Display {
  show(view: View): void;
  close(): void;
}

const FIGURES_EVERY_MS = 2000;

export const noDisplay: Display = { show() {}, close() {} };

export const displayFor = (stream: NodeJS.WriteStream): Display =>
  stream.isTTY && process.env.TERM !== "dumb" ? liveDisplay(stream) : plainDisplay(stream);

function plainDisplay(stream: NodeJS.WritableStream): Display {
  const shown = new Map<string, { text: string; line: string; at: number }>();
  return {
    show(view) {
      for (const { key, text, figures } of view.steps()) {
        const now = { text, line: figures ? `${text}: ${figures}` : text, at: performance.now() };
        const before = shown.get(key);
        if (before?.text === text && (before.line === now.line || now.at - before.at < FIGURES_EVERY_MS))
          continue;
        printLines([now.line], stream);
        shown.set(key, now);
      }
    },
    close() {},
  };
}

/** Breaks a line at spaces where it can. */
function wrap(line: string, width: number): string[] {
  const piece = (most: number) => `.{1,${most}}(?= |$)|.{1,${most}}`;
  const [first = ""] = new RegExp(piece(width), "u").exec(line) ?? [];
  const rest = line.slice(first.length).match(new RegExp(`(?! )(?:${piece(width - 4)})`, "gu")) ?? [];
  return [first, ...rest.map((part) => `    ${part}`)];
}

/**
 * Redraws in place. Between frames the cursor rests at the frame's top: a terminal that is resized may wrap
 * the lines anew, and then their number is not known.
 */
export function liveDisplay(terminal: NodeJS.WriteStream): Display {
  let [latest, drawn]: [View?, string?] = [];
  function draw(last = false) {
    if (!latest) return;
    const columns = Math.max(10, terminal.columns || 80);
    const all = latest.frame(columns).flatMap((line) => wrap(printable(line), columns - 1));
    // What scrolls off the screen cannot be redrawn.
    const lines = last ? all : all.slice(0, Math.max(1, (terminal.rows || 24) - 1));
    const text = lines.map((line) => `${line}\x1b[K\n`).join("");
    if (text === drawn && !last) return;
    drawn = text;
    // With the terminal's own wrapping off, wide characters cannot add a line.
    terminal.write(`\r\x1b[?7l${text}\x1b[J\x1b[?7h${last ? "" : `\x1b[${lines.length}A`}`);
  }
  const redraw = () => {
    drawn = undefined;
    draw();
  };
  const close = () => {
    terminal.off("resize", redraw);
    process.off("exit", close);
    draw(true);
    latest = undefined;
  };
  terminal.on("resize", redraw);
  process.on("exit", close);
  return {
    show(view) {
      latest = view;
      draw();
    },
    close,
  };
}
