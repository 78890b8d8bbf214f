import { ReshardError } from "@reshard/shardmap";
import { errorCodes, type FastifyInstance } from "fastify";

export const maxBodyBytes = 2 * 1024 * 1024;
const maxDepth = 32;
const maxValues = 300_000;

/** Judged on the text, as parsing and validating such a body is the cost that the limits spare. */
function refusalOf(json: string): ReshardError | undefined {
  let [depth, values, inString] = [0, 1, false];
  for (let at = 0; at < json.length; at++) {
    const char = json[at];
    if (char === '"') inString = !inString;
    else if (inString) at += Number(char === "\\");
    else if (char === "]" || char === "}") depth--;
    else if ((char === "[" || char === "{") && ++depth > maxDepth) {
      const message = `The body is nested more than ${maxDepth} deep`;
      return new ReshardError("body-too-deep", message, "No request needs that. Check what made the body.");
    } else if (char === "," && ++values > maxValues) {
      const message = `The body holds more than ${maxValues} values`;
      return new ReshardError("body-too-large", message, "Split the work among several requests.");
    }
  }
}

export function readJsonBodies(api: FastifyInstance): void {
  const parseJson = api.getDefaultJsonParser("error", "error");
  api.removeAllContentTypeParsers();
  api.addContentTypeParser<string>("application/json", { parseAs: "string" }, (request, body, done) => {
    // Many clients send a content type with an empty POST.
    if (body === "") return done(null, undefined);
    const refusal = refusalOf(body);
    return refusal ? done(refusal, undefined) : parseJson(request, body, done);
  });
  api.addContentTypeParser<string>("*", { parseAs: "string" }, (_request, body, done) =>
    done(body === "" ? null : new errorCodes.FST_ERR_CTP_INVALID_MEDIA_TYPE(), undefined),
  );
}
