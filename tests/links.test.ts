import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const root = join(import.meta.dirname, "..");
const prose = (page) => readFileSync(join(root, page), "utf8").replace(/^ *```[\s\S]*?^ *```/gm, "");

/** As GitHub makes them from the headings. */
const anchorsOf = (page) =>
  [...prose(page).matchAll(/^#+ (.+)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );

const pages = globSync(["*.md", "{docs,model,bench,examples}/*.md", "{apps,packages,examples}/*/*.md"], {
  cwd: root,
});
const links = pages.flatMap((page) =>
  [...prose(page).matchAll(/\]\((?![a-z]+:)([^)#]*)(?:#([^)]+))?\)/g)].map(([, path, anchor]) => ({
    page,
    target: path ? join(dirname(page), path) : page,
    anchor,
  })),
);

test("every relative link in the manual leads to a file, and to a heading if it names one", () => {
  expect(links.some(({ anchor }) => anchor)).toBe(true);
  const resolves = ({ target, anchor }) =>
    existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor));
  expect(links.filter((link) => !resolves(link))).toEqual([]);
});
