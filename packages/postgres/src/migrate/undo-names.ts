/** `unclear`: the name may be an undo script's, or only end in a word such as "down". */
type NameKind = "migration" | "undo" | "unclear";

export const UNDO = /^(down|downgrade|undo|revert|reverse|backward|rollback)s?$/;
export const FORWARD = /^(up|upgrade|do|apply|deploy|forwards?)$/;
/** The callbacks that Flyway runs around an undo migration. */
const FLYWAY_CALLBACK = /^(before|after)(each)?undo\w*\.sql$/i;
/** yuniql's folders for emptying a database. */
const ERASING_FOLDER = /^_(erase|drop)$/;
const VERSION = /^v?\d+$/;

/**
 * Says of each path, by its name alone, whether it is some tool's undo script. A name such as `2_x_down.sql` is
 * one for certain only beside its other half, so the paths are judged together.
 */
export function classifyNames(paths: string[]): NameKind[] {
  const names = paths.map(parse);
  const others = names.filter(({ words }) => !words.some((word) => UNDO.test(word)));
  const stems = new Set(others.map(({ words }) => stemOf(words)));
  const versions = new Set(others.map(({ version }) => version.join()));
  const flywayNames = new Set(names.map(({ base }) => flywayVersionOf(base)));
  const upHalves = new Set(
    names.flatMap(({ words }) => (FORWARD.test(words.at(-1) ?? "") ? words.slice(0, -1).join() : [])),
  );

  return names.map(({ folders, base, words, version }): NameKind => {
    // sqitch's revert/x.sql, and downgrade/2-1/x.sql.
    const folder = folders.findLast((name) => !/^v?\d[\d._-]*$/.test(name));
    if (UNDO.test(folder ?? "") || ERASING_FOLDER.test(folder ?? "") || FLYWAY_CALLBACK.test(base))
      return "undo";
    // golang-migrate's and sqlx's 1_x.down.sql, diesel's down.sql, yoyo's x.rollback.sql, Postgrator's 1.undo.x.sql.
    const parts = base.toLowerCase().split(".");
    const directions = parts.length > 2 ? parts.slice(1) : parts;
    const direction = directions.find((part) => UNDO.test(part) || FORWARD.test(part));
    if (direction) return isUndoPart(direction, parts) ? "undo" : "migration";
    // Flyway's U2__x.sql undoes V2__x.sql. For refinery it is a migration, and there is then no V2.
    const flyway = flywayVersionOf(base);
    if (flyway?.startsWith("u")) return flywayNames.has(flyway.replace("u", "v")) ? "undo" : "unclear";

    if (!words.some((word) => UNDO.test(word))) {
      // Beside 1_x.up.sql, any other last word may be some tool's for the way back.
      const isOtherHalf = !FORWARD.test(words.at(-1) ?? "") && upHalves.has(words.slice(0, -1).join());
      return isOtherHalf && words.length > 1 ? "unclear" : "migration";
    }
    if (stems.has(stemOf(words))) return "undo";
    const isAtEdge =
      UNDO.test(words[0] ?? "") || UNDO.test(words.findLast((word) => !/^\d+$/.test(word)) ?? "");
    const followsVersion =
      /^down/.test(words[version.length] ?? "") && UNDO.test(words[version.length] ?? "");
    const sharesVersion = version.length > 0 && versions.has(version.join());
    return isAtEdge || followsVersion || sharesVersion ? "unclear" : "migration";
  });
}

/** In 1.do.undo.sql and 1.undo.up.sql the first of the two words counts, and in 1.upgrade.down.sql the last. */
function isUndoPart(direction: string, parts: string[]): boolean {
  const last = parts.at(-2) ?? "";
  if (direction === "do" || direction === "undo") return direction === "undo";
  return UNDO.test(UNDO.test(last) || FORWARD.test(last) ? last : direction);
}

/** "v2.1" for V2_1__x.sql. */
const flywayVersionOf = (base: string) =>
  /^[uv]\d+([._]\d+)*(?=__|\.sql$)/.exec(base.toLowerCase())?.[0].replaceAll("_", ".");

function parse(path: string) {
  const folders = path.toLowerCase().split(/[/\\]/).slice(0, -1);
  const base = path.split(/[/\\]/).at(-1) as string;
  const words =
    base
      .replace(/\.\w*sql$/i, "")
      .replace(/(?<=\p{Ll}|\d)(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})/gu, " ")
      .toLowerCase()
      .replace(/roll[ _-]back/g, "rollback")
      .match(/[\p{L}\d]+/gu) ?? [];
  const afterVersion = words.findIndex((word) => !VERSION.test(word));
  return { folders, base, words, version: afterVersion < 0 ? words : words.slice(0, afterVersion) };
}

/** What the two halves of one migration have in common. */
const stemOf = (words: string[]) =>
  words.filter((word) => !UNDO.test(word) && !FORWARD.test(word) && word !== "copy").join();
