import { finding, ReshardError } from "@reshard/shardmap/error";
import { isMap, parseDocument, visit } from "yaml";
import { z } from "zod";
import { readText } from "./text.ts";

const MAX_DOCUMENT_MB = 4;
const MAX_FINDINGS = 100;
const PLAIN_NUMBER = /^-?(0|[1-9]\d*)?(\.\d+)?$/;

/** What comes along when a file is pasted, and what the parser would blame on something else. */
const PASTE_ERRORS: [RegExp, string][] = [
  [/^```/, "is a Markdown fence"],
  [/^\s*(\/\/|\/\*)/, "is a comment, which here starts with #"],
  [/^[ -]*\u00a0|:\u00a0/, "has a no-break space in place of a space"],
];

function refusePasteErrors(lines: string[]): void {
  for (const [pattern, what] of PASTE_ERRORS) {
    const at = lines.findIndex((line) => pattern.test(line));
    if (at >= 0) throw new Error(`line ${at + 1} ${what}`);
  }
}

function parse(text: string): unknown {
  const lines = text.split(/\r\n?|\n/);
  const document = parseDocument(lines.join("\n"), { merge: true, logLevel: "error" });
  // A warning, such as of an unknown tag, means that a value would be read as something else.
  const [fault] = [...document.errors, ...document.warnings];
  if (fault || !isMap(document.contents)) refusePasteErrors(lines);
  if (fault?.code === "MULTIPLE_DOCS") throw new Error("it has more than one document");
  if (fault) throw fault;
  visit(document, {
    Scalar(_, scalar) {
      // A key such as 007 or 1e3 would become another key.
      if (typeof scalar.value === "number" && !PLAIN_NUMBER.test(scalar.source ?? ""))
        scalar.value = scalar.source;
    },
  });
  return document.toJS();
}

/** What a JSON or YAML file holds, if it has the schema's shape. */
export async function readDocument<T>(file: string, schema: z.ZodType<T>, hint: string): Promise<T> {
  const content = await readText(file, MAX_DOCUMENT_MB)
    .then(parse)
    .catch((error: Error) => {
      // The lines after the first quote the file, which may hold a password.
      const [reason] = error.message.split(/:?\n/);
      throw new ReshardError("invalid-file", `Cannot read ${file}: ${reason}`, "Give JSON or YAML in UTF-8.");
    });
  if (content === null) throw new ReshardError("invalid-file", `${file} is empty`, hint);
  return checked(content, schema, file, hint);
}

export function checked<T>(content: unknown, schema: z.ZodType<T>, source: string, hint: string): T {
  const { data, error } = schema.safeParse(content);
  if (!error) return data;
  const findings = error.issues.slice(0, MAX_FINDINGS).map(({ path, message }) => {
    const object = z.core.toDotPath(path) || "its top";
    return finding("invalid-file", object, `In ${source}, at ${object}: ${message}`, hint);
  });
  throw new ReshardError("invalid-file", findings[0]?.message ?? "", hint, { findings });
}
