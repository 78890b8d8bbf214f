// Comments nest in PostgreSQL. A nested one does not match here, and so takes the cautious path.
const LEADING = /^(?:[\s(]|--[^\n\r]*[\n\r]|\/\*(?:(?!\/\*|\*\/).)*\*\/)*/s;

const start = (sql: string) => sql.slice(0, 4096).replace(LEADING, "");

/** Whether a statement can neither begin nor end a transaction, as CALL and DO can from inside. */
export function isPlainStatement(sql: string): boolean {
  return /^(?:select|insert|update|delete|merge|with|values|table)\b/i.test(start(sql));
}

export function isSelect(sql: string): boolean {
  return /^select\b/i.test(start(sql));
}

export function endsTransaction(sql: string): boolean {
  return /^(?:commit|end|abort|prepare\s+transaction|rollback(?!\s+(?:(?:work|transaction)\s+)?to\b))\b/i.test(
    start(sql),
  );
}

const TOKEN =
  /--[^\n\r]*|\/\*|[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|(\$(?:[a-zA-Z_\x80-\uffff][\w\x80-\uffff]*)?\$)|[\w\x80-\uffff][\w$\x80-\uffff]*|\S/gs;

/** The words and signs of a statement that are outside all parentheses, quotes and comments. */
export function* outerTokens(sql: string): Generator<{ text: string; at: number }> {
  const tokens = new RegExp(TOKEN);
  let depth = 0;
  for (let match = tokens.exec(sql); match; match = tokens.exec(sql)) {
    const [text, dollars] = match;
    if (text === "/*") tokens.lastIndex = endOfComment(sql, tokens.lastIndex);
    else if (dollars) {
      const end = sql.indexOf(dollars, tokens.lastIndex);
      tokens.lastIndex = end < 0 ? sql.length : end + dollars.length;
    } else if (text === "(") depth++;
    else if (text === ")") depth--;
    else if (depth <= 0 && !text.startsWith("--")) yield { text: text.toLowerCase(), at: match.index };
  }
}

function endOfComment(sql: string, from: number): number {
  const marks = /\/\*|\*\//g;
  marks.lastIndex = from;
  for (let depth = 1; depth > 0; ) {
    const mark = marks.exec(sql);
    if (!mark) return sql.length;
    depth += mark[0] === "/*" ? 1 : -1;
  }
  return marks.lastIndex;
}
