import { scan, type Token } from "./comments.ts";
import { FORWARD, UNDO } from "./undo-names.ts";

/** Why a file cannot be run without the risk of running an undo script. */
export interface Ambiguity {
  line: number | null;
  fault: string;
  hint: string;
}

/**
 * What a comment is, by the first pattern that matches its words. "up" and "down" are a tool's own markers. The plain
 * ones divide a file only as a pair. A heading may start an undo section, and so may a remark, unless it is in the
 * file's header. Liquibase's rollbacks are comments throughout, and a changeset ends one.
 */
const MARKERS = [
  // goose, sql-migrate, micrate and rambler; dbmate; node-pg-migrate; Play; Atlas.
  ["up", /^((\+ ?\w+|rambler) up\b|migrate ?: ?up\b|up migration\b|.*!ups\b|migration\.sql$)/],
  // The same tools; MyBatis and dbdeploy; tern.
  ["down", /^((\+ ?\w+|rambler) down\b|migrate ?: ?down\b|down migration$|.*!downs\b|down\.sql$)/],
  ["down", /^(@ ?undo\b|create above drop below$)/],
  // What sqitch, Alembic, Liquibase and dbdeploy write at the top of a whole undo script.
  ["script", /^(revert \S+ from pg$|running downgrade |rolling back changeset:|start undo of change script)/],
  // Mojo::Pg, shmig and many a home-made runner. A lone "down" may also be an ordinary comment.
  ["plain up", /^(\d+ |@|\w+ ?: ?|migrat\w+ )?up(grade)?( ?[:(].*)?$/],
  ["plain down", /^(\d+ |@|\w+ ?: ?|migrat\w+ )?down(grade)?( ?:| ?\(.*)?$/],
  ["heading", /^(@|\w+ ?: ?|migrat\w+ |to )?(undo|revert|reverse|roll ?back)( ?:| ?\(.*)?$/],
  ["heading", /^(down|downgrade|undo|revert|reverse|roll ?back) (migration|script|section|sql)s?\b/],
  ["remark", /^(down|downgrade|undo|revert|roll ?back) ?:/],
  ["remark", /^(down|undo|roll ?back) (statement|command|step|plan|instruction|part|change)s?( ?[:(].*)?$/],
  ["changeset", /^changeset \S+:/],
] as const;

type Mark = Omit<Token, "kind"> & {
  kind: Token["kind"] | "unknown heading" | (typeof MARKERS)[number][0];
};

const MAX_MARKER_LENGTH = 1000;

/** In lower case, with one space in place of spaces, dashes and other decoration. */
function wordsOf(comment: string): string {
  return comment
    .slice(0, MAX_MARKER_LENGTH)
    .toLowerCase()
    .replace(/[\s\-=*#/~<>[\]|\u200b\u2010-\u2015\u2500-\u257f]+/g, " ")
    .replace(/[.! ]+$/, "")
    .trim();
}

/** A marker inside a block comment is none. */
const isCommentedOut = ({ text }: { text: string }) =>
  /^\/\*.*\n\s*(--|#)/s.test(text.slice(0, MAX_MARKER_LENGTH));

function mark(token: Token): Mark {
  if (token.kind === "statement" || isCommentedOut(token)) return token;
  const words = wordsOf(token.text);
  const [kind] = MARKERS.find(([, pattern]) => pattern.test(words)) ?? [];
  if (!kind) return token;
  // A tool divides the file at its marker even if the semicolon before it is missing. Other comments may be anything.
  const counts = kind === "up" || kind === "down" || (token.startsLine && !token.interrupts);
  return counts ? { ...token, kind } : token;
}

const MAX_HEADING_WORDS = 3;

/**
 * The markers of a tool that is not listed: a few words that end in one such as "down", or an earlier comment with
 * "down" in place of "up". They never divide a file, as "votes up" and "votes down" have the same form.
 */
function markUnknownHeadings(marks: Mark[]): Mark[] {
  const upForms = new Set<string>();
  return marks.map((one) => {
    if (one.kind === "statement" || !one.startsLine || one.interrupts || isCommentedOut(one)) return one;
    const words =
      wordsOf(one.text)
        .replaceAll("roll back", "rollback")
        .match(/[\p{L}\d]+/gu) ?? [];
    const form = words.map((word) => (UNDO.test(word) || FORWARD.test(word) ? "*" : word)).join();
    if (!words.some((word) => UNDO.test(word))) {
      if (words.some((word) => FORWARD.test(word))) upForms.add(form);
      return one;
    }
    const isShort = words.length <= MAX_HEADING_WORDS && UNDO.test(words.at(-1) ?? "");
    return one.kind === "comment" && (isShort || upForms.has(form))
      ? { ...one, kind: "unknown heading" }
      : one;
  });
}

/**
 * The text of a migration with its undo section taken out, and its other lines in their places. Where a comment may
 * or may not start such a section, neither running nor leaving out what follows is safe, and the answer says so.
 */
export function upPartOf(text: string): string | Ambiguity {
  const marks = markUnknownHeadings(scan(text).map(mark));
  const script = marks.find(({ kind }) => kind === "script");
  if (script) return ambiguity(script, "marks an undo script.", "Leave the file out.");

  const isPlay = marks.some(({ kind, text }) => /^(up|down)$/.test(kind) && /!(ups|downs)/i.test(text));
  const sql = isPlay ? withoutHashComments(text, marks) : text;
  const [ups, downs] = findSections(marks);
  const part = downs[0] ? cutAtMarkers(sql, marks, ups, downs) : (findPossibleSection(marks) ?? sql);
  return isPlay && typeof part === "string" ? part.replaceAll(";;", ";") : part;
}

/** The markers that start up sections, and those that start down sections. */
function findSections(marks: Mark[]): [Mark[], Mark[]] {
  const ofKind = (...kinds: Mark["kind"][]) => marks.filter(({ kind }) => kinds.includes(kind));
  if (ofKind("down").length > 0) return [ofKind("up"), ofKind("down")];
  const ups = ofKind("up", "plain up");
  const isDown = ({ kind, text }: Mark) =>
    kind === "plain down" || (/^(heading|remark)$/.test(kind) && /^down/.test(wordsOf(text)));
  // A heading above the up section only describes the file.
  const downs = marks.filter((one) => isDown(one) && ups[0] && one.start > ups[0].start);
  return [ups, downs];
}

function cutAtMarkers(sql: string, marks: Mark[], ups: Mark[], downs: Mark[]): string | Ambiguity {
  const [up] = ups;
  const start = up?.start ?? 0;
  const end = downs.find((down) => down.start >= start)?.start ?? sql.length;
  const statements = marks.filter(({ kind }) => kind === "statement");

  const second = ups.find((other) => other.start > end);
  if (second)
    return ambiguity(second, "starts a second up section.", "Give each migration a file of its own.");
  const firstDown = downs[0] as Mark;
  if (up && statements[0] && statements[0].start < Math.min(start, firstDown.start))
    return ambiguity(
      up,
      "has statements above it, which are in no section.",
      "Move them below it, or take them out.",
    );
  const inside = marks.filter((one) => one.start >= start && one.start < end);
  if (!inside.some(({ kind }) => kind === "statement")) {
    const hint = "Leave the file out. If it is to do nothing, write `select;` as its up section.";
    return ambiguity(firstDown, "starts an undo section, and the file has nothing else.", hint);
  }
  const earlier = firstDown.kind !== "down" && findPossibleSection(inside);
  return earlier || "\n".repeat((up?.line ?? 1) - 1) + sql.slice(start, end);
}

/** The first comment that reads like the start of an undo section, and has a statement under it. */
function findPossibleSection(marks: Mark[]): Ambiguity | undefined {
  let heading: Mark | undefined;
  let atTop = true;
  for (const [index, one] of marks.entries()) {
    if (one.kind === "statement" && heading) {
      const hint = "Take out the undo statements under it. If there are none, reword the comment.";
      return ambiguity(heading, "may start an undo section, which must not run.", hint);
    }
    if (one.kind === "statement") atTop = false;
    else if (one.kind === "changeset" || (atTop && /^(plain )?up$/.test(one.kind))) heading = undefined;
    else if (/^(plain down|(unknown )?heading)$/.test(one.kind)) heading ??= one;
    else if (one.kind === "remark" && !atTop && !endsStatement(one)) heading ??= one;
    // A header may quote the statements that would undo the file, and then ends with an empty line.
    const next = marks[index + 1];
    if (atTop && endsStatement(one) && next && next.line > one.line + 1) heading = undefined;
  }
  return undefined;
}

const endsStatement = ({ text }: Mark) => text.trimEnd().endsWith(";");

/** Play allows comments that start with a hash. They become spaces, so that every position stays. */
function withoutHashComments(text: string, marks: Mark[]): string {
  const starts = new Set(marks.map(({ start }) => start));
  return text.replace(/#.*/g, (rest, start) => (starts.has(start) ? " ".repeat(rest.length) : rest));
}

function ambiguity({ line, text }: Mark, fault: string, hint: string): Ambiguity {
  return { line, fault: `${JSON.stringify(text.trim().slice(0, 60))} ${fault}`, hint };
}
