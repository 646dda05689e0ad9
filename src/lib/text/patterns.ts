import { LRUCache } from "lru-cache";
import picomatch from "picomatch";
import { RE2JS } from "re2js";
import { upTo } from "../collections.ts";

/** A pattern that starts with this is an RE2 expression, which may match anywhere in the text. */
export const REGEX = "regex:";

const compiled = new LRUCache<string, RE2JS | false>({
  ...upTo(1000),
  memoMethod(expression) {
    try {
      return RE2JS.compile(expression);
    } catch {
      return false;
    }
  },
});

export const isExpression = (expression: string): boolean => compiled.memo(expression) !== false;

const isRegex = (pattern: string): boolean => pattern.startsWith(REGEX);

function finds(pattern: string, text: string): boolean {
  const expression = compiled.memo(pattern.slice(REGEX.length));
  return expression !== false && expression.matcher(text).find();
}

/** `*` is any text, slashes included, and all else is literal. */
function fits(pattern: string, text: string): boolean {
  const [first = "", ...middle] = pattern.split("*");
  const last = middle.pop();
  if (last === undefined) return text === first;
  if (!text.startsWith(first)) return false;
  let position = first.length;
  for (const part of middle) {
    const found = text.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return text.length - last.length >= position && text.endsWith(last);
}

/** For labels, checks and logins, whose case GitHub ignores. So does a pattern, unless it is an expression. */
export const matchesName = (patterns: readonly string[], name: string): boolean =>
  patterns.some((each) => (isRegex(each) ? finds(each, name) : fits(each.toLowerCase(), name.toLowerCase())));

/** For branches and tags. Case counts, since `MAIN` is another branch than `main`, and isn't protected. */
export const matchesRef = (patterns: readonly string[], name: string): boolean =>
  patterns.some((each) => (isRegex(each) ? finds(each, name) : fits(each, name)));

/** A full name, `owner/repo`. */
export const REPOSITORY = /^[\w-]+\/(?!\.\.?$)[\w.-]+$/;

/** A pattern is `owner/repo`, or `owner` for all of that owner's repositories. */
export const matchesRepository = (
  patterns: readonly string[],
  { owner, repo }: { owner: string; repo: string },
): boolean =>
  matchesName(
    patterns.map((each) => (each.includes("/") ? each : `${each}/*`)),
    `${owner}/${repo}`,
  );

/** Globs or expressions for repository paths. One that starts with `!` excludes; one that ends in `/` means all below. */
export function pathMatcher(globs: readonly string[]): (path: string) => boolean {
  const compile = (list: string[]) => {
    const matchesGlob = picomatch(
      list.filter((each) => !isRegex(each)).map((glob) => glob.replace(/^\.?\//, "").replace(/\/$/, "/**") || "**"),
      // Without `s`, a newline in a file's name would slip past every pattern.
      { dot: true, flags: "s" },
    );
    const expressions = list.filter(isRegex);
    return (path: string) => matchesGlob(path) || expressions.some((each) => finds(each, path));
  };
  const wanted = globs.filter((glob) => !glob.startsWith("!"));
  const included = wanted.length > 0 || globs.length === 0 ? compile(wanted) : () => true;
  const excluded = compile(globs.filter((glob) => glob.startsWith("!")).map((glob) => glob.slice(1)));
  return (path) => included(path) && !excluded(path);
}

/** GitHub ignores case in logins and labels. */
export const sameName = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

export const hasName = (names: readonly string[], name: string): boolean => names.some((each) => sameName(each, name));
