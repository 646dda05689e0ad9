// Compares and merges commits in the mirror, without a working tree.
import { LRUCache } from "lru-cache";
import { unique, upTo } from "../lib/collections.ts";
import { ProblemError } from "../lib/problem.ts";
import { NoRoom } from "../lib/system/room.ts";
import type { Comparison } from "../policy/facts.ts";
import { filesChanged } from "./contents.ts";
import { isUnknownCommit, type Mirror } from "./mirror.ts";
import { commitId, fields, git } from "./run.ts";
import { type Committer, identityOf } from "./workspace.ts";

// Commits never change, so neither do these answers.
const comparisons = new LRUCache<string, Comparison>({
  maxSize: 100_000,
  sizeCalculation: ({ changedFiles }) => changedFiles.length + 10,
});
const edits = new LRUCache<string, Map<string, string>>({ maxSize: 100_000, sizeCalculation: ({ size }) => size + 1 });
const mergeBases = new LRUCache<string, string>(upTo(5000));

export async function mergeBase({ dir }: Mirror, one: string, other: string): Promise<string | undefined> {
  const key = `${dir} ${commitId(one)} ${commitId(other)}`;
  const base = mergeBases.get(key) ?? (await git(dir, ["merge-base", one, other], { accept: [1] })).text;
  mergeBases.set(key, base);
  return base || undefined;
}

export async function mergeTrees({ dir }: Mirror, one: string, other: string) {
  const args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", commitId(one), commitId(other)];
  const result = await git(dir, args, { accept: [1], inMirror: true });
  const [tree, ...files] = fields(result);
  // Some conflicts, such as over a renamed folder, name no file.
  return { tree, conflicts: result.exitCode === 0 ? [] : files.length > 0 ? unique(files) : ["(renamed folders)"] };
}

interface MergeRequest {
  onto: string;
  head: string;
  message: string;
  committer: Committer;
  /** In seconds. */
  date: number;
}

export const contains = async (mirror: Mirror, commit: string, ancestor: string): Promise<boolean> =>
  (await mergeBase(mirror, commit, ancestor)) === ancestor;

export const treeOf = async ({ dir }: Mirror, commit: string): Promise<string> =>
  (await git(dir, ["rev-parse", `${commitId(commit)}^{tree}`])).text;

/** Both commits must be in the mirror. */
export async function mergeCommit(
  mirror: Mirror,
  { onto, head, message, committer, date }: MergeRequest,
): Promise<{ commit: string } | { conflicts: string[] }> {
  if (!(await mergeBase(mirror, onto, head))) return { conflicts: ["(no shared history)"] };
  const { tree = "", conflicts } = await mergeTrees(mirror, onto, head);
  if (conflicts.length > 0) return { conflicts };
  const env = { ...identityOf(committer), GIT_AUTHOR_DATE: `@${date} +0000`, GIT_COMMITTER_DATE: `@${date} +0000` };
  const input = `${message.replaceAll("\0", "")}\n`;
  const args = ["commit-tree", "-p", commitId(onto), "-p", commitId(head), tree];
  return { commit: (await git(mirror.dir, args, { env, input, inMirror: true })).text };
}

/** From git rather than from GitHub's API, whose lists stop at 3,000 files and whose `mergeable` lags. */
export async function compare(mirror: Mirror, baseTip: string, head: string): Promise<Comparison> {
  const key = `${baseTip} ${head}`;
  const known = comparisons.get(key);
  if (known) return known;

  await mirror.fetch(baseTip, head);
  const base = await mergeBase(mirror, baseTip, head);
  if (!base)
    throw new ProblemError({
      cause: "It shares no history with its base branch.",
      remedy: "Start it from that branch.",
    });
  const [changedFiles, merged] = await Promise.all([
    filesChanged(mirror.dir, base, head),
    base === baseTip ? undefined : mergeTrees(mirror, baseTip, head),
  ]);
  const comparison = { mergeBase: base, changedFiles, conflicts: merged?.conflicts ?? [] };
  comparisons.set(key, comparison);
  return comparison;
}

/**
 * Each edited file's blobs, before and after. The content alone wouldn't do: putting back what the base
 * has since replaced is a new edit.
 */
export async function editsAt(mirror: Mirror, baseTip: string, sha: string): Promise<Map<string, string>> {
  const key = `${baseTip} ${sha}`;
  const known = edits.get(key);
  if (known) return known;

  const found = new Map<string, string>();
  try {
    await mirror.fetch(sha);
  } catch (error) {
    if (isUnknownCommit(error) || error instanceof NoRoom) return found;
    throw error;
  }
  const base = await mergeBase(mirror, baseTip, sha);
  const raw = base ? fields(await git(mirror.dir, ["diff-tree", "-r", "-z", "--no-renames", base, commitId(sha)])) : [];
  for (let index = 0; index < raw.length; index += 2) {
    const [blobs = "", path = ""] = raw.slice(index, index + 2);
    found.set(path, blobs);
  }
  edits.set(key, found);
  return found;
}

/** Promise "consent survives only a pure rebase": whether `head` is exactly `earlier` merged with head's merge base. */
export async function isPureRebase(mirror: Mirror, earlier: string, head: string, baseTip: string): Promise<boolean> {
  await mirror.fetch(baseTip, head);
  try {
    await mirror.fetch(earlier);
  } catch (error) {
    if (isUnknownCommit(error)) return false;
    throw error;
  }
  const [oldBase, newBase] = await Promise.all([mergeBase(mirror, baseTip, earlier), mergeBase(mirror, baseTip, head)]);
  // The same tree on an older base would pass off the base's later commits as this pull request's own.
  if (!oldBase || !newBase || (oldBase !== newBase && (await mergeBase(mirror, oldBase, newBase)) !== oldBase))
    return false;
  const [merged, tree] = await Promise.all([mergeTrees(mirror, earlier, newBase), treeOf(mirror, head)]);
  return merged.conflicts.length === 0 && merged.tree === tree;
}

/** Whether the commit is in the history of any of the tips. */
export async function isReachable(mirror: Mirror, commit: string, tips: string[]): Promise<boolean> {
  await mirror.fetch(...tips, commit);
  const input = [commitId(commit), ...tips.map((tip) => `^${commitId(tip)}`), ""].join("\n");
  return (await git(mirror.dir, ["rev-list", "-1", "--stdin"], { input })).text === "";
}
