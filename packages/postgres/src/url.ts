import { unescape as decode } from "node:querystring";

// URLSearchParams reads and writes a space as +, which to libpq is a plus.
const pairsOf = (url: URL) => url.search.slice(1).split("&").filter(Boolean);

function entryOf(pair: string): [string, string] {
  const [name = "", ...value] = pair.split("=");
  return [decode(name), decode(value.join("="))];
}

export function parametersOf(url: string): Map<string, string> {
  return new Map(pairsOf(new URL(url)).map(entryOf));
}

export function withoutParameters(text: string, names: RegExp): URL {
  const url = new URL(text);
  url.search = pairsOf(url)
    .filter((pair) => !names.test(entryOf(pair)[0]))
    .join("&");
  return url;
}
