// What landed between two commits, as far as git's messages tell.
import type { LoggedCommit } from "../../../git/history.ts";
import { clip } from "../../../lib/text/words.ts";

/** A merged pull request, or a commit that was pushed without one. */
export interface Change {
  sha: string;
  number?: number;
  /** What a merge commit merged. */
  head?: string;
  title: string;
  /** A login, once GitHub has said so, and until then the name on the commit. */
  author: string;
  hasLogin?: true;
  /** The pull request's description, or else the commit's message. */
  body: string;
  labels: string[];
  files: string[];
  /** The pull request that this one is a backport of. */
  original?: number;
}

const MERGE = /^Merge pull request #(\d+) from (\S+)/;
/** A squashed backport has the original's number before its own. */
const SQUASH = /^(.*?)(?: \(#(\d+)\))? \(#(\d+)\)$/;
/** The branches of Prow's and Slipway's cherry-picks, Kubernetes' script, and the backport actions. */
const BACKPORT_BRANCH = /(?:^|\/)(?:(?:cherry-pick|backport)-(?=\d+-to-)|automated-cherry-pick-of-#)(\d+)/;
const BACKPORT_TEXT =
  /^[#*> ]{0,6}(?:this is an? )?(?:automat(?:ed|ic) |manual )?(?:cherry[- ]?pick|backport) of (?:pull request |PR )?#(\d+)/im;
/** As for a pull request's title. */
const MAX_TITLE = 256;

const numberIn = (match: RegExpExecArray | null): number | undefined => (match ? Number(match[1]) : undefined);

export const originalIn = (body: string, branch = ""): number | undefined =>
  numberIn(BACKPORT_BRANCH.exec(branch) ?? BACKPORT_TEXT.exec(body));

function changeOf({ sha, parents, author, message, files }: LoggedCommit, head: LoggedCommit | undefined): Change {
  const [first = "", ...lines] = message.split("\n");
  const subject = clip(first, MAX_TITLE + 40);
  const body = lines.join("\n").trim();
  const change = { sha, author, body, files, labels: [], title: subject };
  const [, merged, branch] = MERGE.exec(subject) ?? [];
  if (merged) {
    const title = clip(body.split("\n")[0] || head?.message.split("\n")[0] || subject, MAX_TITLE);
    return {
      ...change,
      number: Number(merged),
      head: parents[1],
      title,
      author: head?.author ?? author,
      original: originalIn(body, branch),
    };
  }
  const [, title, original, squashed] = SQUASH.exec(subject) ?? [];
  if (!title) return change;
  return { ...change, number: Number(squashed), title, original: original ? Number(original) : originalIn(body) };
}

/** Oldest first. A merge that is no pull request's, as of `main` into a release branch, brings its side's changes. */
export function changesIn(commits: LoggedCommit[], tip: string): Change[] {
  const unseen = new Map(commits.map((commit) => [commit.sha, commit]));
  const all = new Map(unseen);
  const changes: Change[] = [];
  const starts = [tip];
  for (const start of starts) {
    for (let commit = unseen.get(start); commit; commit = unseen.get(commit.parents[0] ?? "")) {
      unseen.delete(commit.sha);
      const [, ...sides] = commit.parents;
      const change = changeOf(commit, all.get(sides[0] ?? ""));
      if (sides.length > 0 && change.number === undefined) starts.push(...sides);
      else changes.push(change);
    }
  }
  return changes.reverse();
}
