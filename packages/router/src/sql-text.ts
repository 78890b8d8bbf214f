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
