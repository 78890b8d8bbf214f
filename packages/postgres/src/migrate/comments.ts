/** A comment, or the first word of a statement. */
export interface Token {
  kind: "comment" | "statement";
  text: string;
  start: number;
  line: number;
  /** The statement before this comment has not had its semicolon yet. */
  interrupts: boolean;
  /** No SQL comes before it on its line. */
  startsLine: boolean;
}

const LETTER = "A-Za-z_\\u0080-\\uffff";
const TOKEN = new RegExp(
  [
    "--[^\\n]*",
    "/\\*",
    // An escape string, which goes on if the next line starts with a quote.
    "[eE]'[^'\\\\]*(?:(?:\\\\[^]|'\\s*')[^'\\\\]*)*'?",
    "'[^']*'?",
    '"[^"]*"?',
    `\\$(?:[${LETTER}][${LETTER}0-9]*)?\\$`,
    "\\s+",
    `[${LETTER}][${LETTER}0-9$]*`,
    "[^]",
  ].join("|"),
  "y",
);
const REST_OF_LINE = /[^\n]*/y;
const PLAY_MARKER = /!(ups|downs)\b/i;

/**
 * The comments that are outside strings, quoted names, parentheses and function bodies, and where statements start.
 * PostgreSQL's parser cannot say this, as it stops at an error, and an undo section need not be valid SQL.
 */
export function scan(sql: string): Token[] {
  const tokens: Token[] = [];
  let [line, startsLine, interrupts] = [1, true, false];
  // How many parentheses are open, and how many ENDs a BEGIN ATOMIC body still needs.
  let [parentheses, ends] = [0, 0];
  let previous = "";
  for (let start = 0; start < sql.length; ) {
    const text = tokenAt(sql, start, startsLine, interrupts);
    const isOutside = parentheses === 0 && ends === 0;
    if (/^(--|\/\*|#.|\\.)/.test(text)) {
      if (isOutside) tokens.push({ kind: "comment", text, start, line, interrupts, startsLine });
    } else if (text.trim() !== "") {
      const word = text.toLowerCase();
      if (!interrupts && word !== ";")
        tokens.push({ kind: "statement", text, start, line, interrupts, startsLine });
      if (word === "(") parentheses++;
      else if (word === ")" && parentheses > 0) parentheses--;
      else if (word === "atomic" && previous === "begin") ends++;
      else if (ends > 0 && parentheses === 0 && previous !== "." && previous !== "as")
        ends += Number(word === "case") - Number(word === "end");
      [previous, startsLine, interrupts] = [word, false, !(isOutside && word === ";")];
    }
    const newlines = text.split("\n").length - 1;
    line += newlines;
    if (newlines > 0 && text.trim() === "") startsLine = true;
    start += text.length;
  }
  return tokens;
}

function tokenAt(sql: string, start: number, startsLine: boolean, interrupts: boolean): string {
  const match = (pattern: RegExp) => Object.assign(pattern, { lastIndex: start }).exec(sql)?.[0] ?? "";
  const token = match(TOKEN);
  // No statement starts with these: one is Play's comment, and the other a command of psql.
  if (startsLine && (token === "#" || token === "\\")) {
    const rest = match(REST_OF_LINE);
    if (!interrupts || PLAY_MARKER.test(rest)) return rest;
  }
  if (token === "/*") return sql.slice(start, endOfBlockComment(sql, start));
  if (token.length === 1 || !token.startsWith("$")) return token;
  const close = sql.indexOf(token, start + token.length);
  return sql.slice(start, close < 0 ? sql.length : close + token.length);
}

/** Block comments nest. */
function endOfBlockComment(sql: string, start: number): number {
  const edges = Object.assign(/\/\*|\*\//g, { lastIndex: start });
  let depth = 0;
  for (let edge = edges.exec(sql); edge; edge = edges.exec(sql)) {
    depth += edge[0] === "/*" ? 1 : -1;
    if (depth === 0) return edges.lastIndex;
  }
  return sql.length;
}
