const SECRET_FIELD = /secret|password|token|url|sql/i;
const WORD = /^[\w.:%-]{1,64}$/;
const maxItems = 64;
const maxBytes = 4096;

export const withheld = "…";

function reduce(value: unknown): unknown {
  if (typeof value === "string") return WORD.test(value) ? value : withheld;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    const more = value.length > maxItems ? [`and ${value.length - maxItems} more`] : [];
    return [...value.slice(0, maxItems).map(reduce), ...more];
  }
  return Object.fromEntries(
    Object.entries(value)
      .slice(0, maxItems)
      .map(([field, inner]) => [field, SECRET_FIELD.test(field) ? withheld : reduce(inner)]),
  );
}

/** Keeps numbers, names and other single words. A URL, SQL or any other text might hold a password. */
export function redact(input: object): object {
  const reduced = reduce(input) as object;
  if (Buffer.byteLength(JSON.stringify(reduced)) <= maxBytes) return reduced;
  return Object.fromEntries(
    Object.entries(reduced).map(([field, value]) => [
      field,
      JSON.stringify(value ?? null).length > 100 ? withheld : value,
    ]),
  );
}

/** The route with its parameters filled in, where they look like names. */
export const pathOf = (route: string, params: Record<string, unknown>): string =>
  route.replace(/:(\w+)/g, (_, name) =>
    /^[\w.-]{1,64}$/.test(String(params[name])) ? String(params[name]) : withheld,
  );
