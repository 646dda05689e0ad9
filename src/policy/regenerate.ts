// What /regenerate may commit. The patches come from the pull request's own code, so they are judged by their effect.
import { posix } from "node:path";
import type { Problem } from "../lib/problem.ts";
import { listed, quoted, shellWord, shortSha } from "../lib/text/words.ts";

/** One path that differs between the head and the head with a generator's patch. Modes are git's. */
export interface TreeChange {
  generator: string;
  path: string;
  oldMode: string;
  mode: string;
  blob: string;
}

/** The head's symbolic links, and their targets. */
export type Links = ReadonlyMap<string, string>;

export const ABSENT_MODE = "000000";
export const BY_HAND = "Run the generator yourself, look over what it changes, and push that.";

const FILE_MODES = [ABSENT_MODE, "100644", "100755"];
const GUARDED_NAMES = ["owners", "owners_aliases", "codeowners"];
const MAX_LINK_HOPS = 40;
const TRAILER = "Slipway-Regenerated";

/** Normalises the spellings that some file system takes for the same path. */
const folded = (path: string): string =>
  path
    .normalize("NFKC")
    .toLowerCase()
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .split(/[/\\]/)
    .map((name) => /^.*[^. ]/s.exec(name)?.[0] ?? name)
    .join("/");

const isWithin = (path: string, folder: string): boolean => folder === "" || `${path}/`.startsWith(`${folder}/`);

/** Where a path leads; undefined when that is out of the tree or round in circles. */
function resolved(path: string, links: Links): string | undefined {
  const reached: string[] = [];
  const ahead = path.split("/");
  let hops = 0;
  for (let name = ahead.shift(); name !== undefined; name = ahead.shift()) {
    if (name === "" || name === ".") continue;
    if (name === "..") {
      if (reached.pop() === undefined) return undefined;
      continue;
    }
    const target = links.get([...reached, name].join("/"));
    if (target === undefined) reached.push(name);
    else if (target.startsWith("/") || ++hops > MAX_LINK_HOPS) return undefined;
    else ahead.unshift(...target.split("/"));
  }
  return reached.join("/");
}

/** Matches the paths that set a repository's rules, and the targets of links at such paths. */
function guard(links: Links): (path: string) => boolean {
  const places = new Set([".github", ".gitmodules"]);
  const isGuarded = (path: string) =>
    GUARDED_NAMES.includes(posix.basename(path)) || [...places].some((place) => isWithin(path, place));
  const foldedLinks = new Map([...links].map(([path, target]) => [folded(path), folded(target)]));
  // A linked folder can hold further links.
  for (let known = 0; known < places.size; ) {
    known = places.size;
    for (const link of [...links.keys()].filter((path) => isGuarded(folded(path)))) {
      // A file system that ignores case may resolve the link differently.
      for (const target of [resolved(link, links), resolved(folded(link), foldedLinks)])
        if (target !== undefined) places.add(folded(target));
    }
  }
  return (path) => isGuarded(folded(path));
}

/** Changes that can't both be made: two results for one file, or a file where another needs a folder. */
function clashing(changes: TreeChange[]): TreeChange[] {
  const byPath = new Map(changes.map((change) => [change.path, change]));
  return changes.flatMap((change) => {
    const last = byPath.get(change.path) ?? change;
    if (last.blob !== change.blob || last.mode !== change.mode) return [change, last];
    if (change.mode === ABSENT_MODE) return [];
    for (let folder = posix.dirname(change.path); folder !== "."; folder = posix.dirname(folder)) {
      const file = byPath.get(folder);
      if (file && file.mode !== ABSENT_MODE) return [change, file];
    }
    return [];
  });
}

/** Why these changes can't be committed together. One bad path refuses them all. */
export function changeProblems(changes: TreeChange[], links: Links): Problem[] {
  const isGuarded = guard(links);
  const problem = (found: TreeChange[], why: string, remedy = BY_HAND): Problem[] => {
    const all = (field: "generator" | "path") => listed([...new Set(found.map((each) => each[field]))].map(quoted));
    return found.length > 0 ? [{ cause: `${all("generator")} changed ${all("path")}${why}.`, remedy }] : [];
  };
  return [
    ...problem(
      changes.filter(({ path }) => isGuarded(path)),
      ", and `/regenerate` never touches `.github/`, `.gitmodules`, the owners' files or what they link to",
    ),
    ...problem(
      changes.filter(({ oldMode, mode }) => !FILE_MODES.includes(oldMode) || !FILE_MODES.includes(mode)),
      ", and `/regenerate` never touches a symbolic link or a submodule",
    ),
    ...problem(
      clashing(changes),
      " in different ways",
      "Run them yourself, one after the other, and push the result. As one `codegen` entry they can't disagree.",
    ),
  ];
}

/** `signer` is given where commits must be signed off. */
export const commitMessage = (
  head: string,
  generators: string[],
  asker: string,
  signer?: { name: string; email: string },
): string =>
  `Update generated code\n\nThe output of ${listed(generators)}, as ${asker} asked.\n\n${TRAILER}: ${head}\n` +
  (signer ? `Signed-off-by: ${signer.name} <${signer.email}>\n` : "");

/** The head that a commit was generated from. The mark is in git, so it outlasts Redis and a rebase. */
export const regeneratedFrom = (message: string): string | undefined =>
  new RegExp(`^${TRAILER}: ([0-9a-f]{40,64})$`, "m").exec(message)?.[1];

export const replacedHead = (sha: string): Problem => ({
  cause: `A push replaced ${quoted(shortSha(sha))}, and a patch is only for the commit that it was made from.`,
  remedy: "Type it again if the new head's generated code is out of date too.",
});

/** Outside `refs/heads` and `refs/tags`, so it starts no workflow and no clone fetches it. */
export const offerRef = (pullNumber: number): string => `refs/slipway/regenerate/${pullNumber}`;

/** A fast-forward, so git itself refuses a checkout that has moved on from the head. */
export const pullCommand = (baseUrl: string, pullNumber: number, sign = false): string =>
  `git pull --no-rebase --ff-only ${shellWord(baseUrl)} ${offerRef(pullNumber)}` +
  (sign ? " && git commit --amend --only --no-edit --gpg-sign" : "");
