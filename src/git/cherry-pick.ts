import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ProblemError } from "../lib/problem.ts";
import { foldedMessage } from "../policy/commit-messages.ts";
import { mergeBase } from "./compare.ts";
import { assertFitsOnDisk } from "./contents.ts";
import type { Mirror } from "./mirror.ts";
import { commitId, fields, GitError, git } from "./run.ts";
import { unmergedFiles, type Workspace } from "./workspace.ts";

interface Commit {
  sha: string;
  parents: string[];
  author: string;
  message: string;
  /** What a rebase preserves: the author, the author date and the subject. */
  identity: string;
}

/** What a merged pull request did to its base branch. */
export interface Landed {
  /** The whole change is the diff from `before` to `after`. */
  before: string;
  after: string;
  isMergeCommit: boolean;
  /** Oldest first, without merges. */
  commits: Commit[];
  /** Merge commits in the pull request's branch, if they landed too. */
  merges: Commit[];
}

/** Newest first. */
export async function log({ dir }: Mirror, args: string[]): Promise<Commit[]> {
  const output = await git(dir, ["log", "-z", "--topo-order", "--format=%H%n%P%n%an <%ae>%n%at %s%n%B", ...args, "--"]);
  return fields(output).map((entry) => {
    const [sha = "", parents = "", author = "", rest, ...lines] = entry.split("\n");
    const message = lines.join("\n");
    return { sha, parents: parents.split(" ").filter(Boolean), author, message, identity: `${author} ${rest}` };
  });
}

/** GitHub doesn't say how a pull request was merged, so the history has to. */
export async function findLanded(
  mirror: Mirror,
  pull: { head: string; mergeCommit: string; commitCount: number },
): Promise<Landed> {
  const [head, merged] = [commitId(pull.head), commitId(pull.mergeCommit)];
  await mirror.fetch(merged, head);
  await assertFitsOnDisk(mirror, merged);
  const lineTo = (sha: string) => log(mirror, ["--first-parent", `--max-count=${Math.max(1, pull.commitCount)}`, sha]);

  const line = await lineTo(merged);
  const [first, second] = line[0]?.parents ?? [];
  if (first && second === head) {
    const own = (await log(mirror, [`${first}..${head}`])).reverse();
    const commits = own.filter(({ parents }) => parents.length < 2);
    const merges = own.filter(({ parents }) => parents.length > 1);
    return { before: first, after: merged, isMergeCommit: true, commits, merges };
  }

  const forkPoint = await mergeBase(mirror, merged, head);
  let commits: Commit[];
  if (forkPoint === head) {
    // The commits were pushed straight to the base branch.
    commits = await lineTo(head);
  } else {
    // A rebase leaves copies of the commits, though perhaps not of all. A squash leaves one commit that is no copy.
    const own = forkPoint ? await log(mirror, ["--no-merges", `${forkPoint}..${head}`]) : [];
    const originals = new Set(own.map(({ identity }) => identity));
    const end = line.findIndex(({ identity, parents }) => !originals.has(identity) || parents.length !== 1);
    commits = end < 0 ? line : line.slice(0, Math.max(1, end));
  }
  const [after, before] = [commits[0]?.sha, commits.at(-1)?.parents[0]];
  if (!after || !before || commits.some(({ parents }) => parents.length !== 1)) {
    throw new ProblemError({
      cause: "It was merged outside GitHub, and Slipway can't tell which commits were its own.",
      remedy: "Cherry-pick them by hand.",
    });
  }
  return { before, after, isMergeCommit: false, commits: commits.toReversed(), merges: [] };
}

type Picked = { type: "picked"; sha: string } | { type: "present" } | { type: "conflict"; files: string[] };

const revision = async ({ run }: Workspace, name: string) => (await run(["rev-parse", name])).text;

/** Gives the resulting tree, or undefined on a conflict. Commits that change nothing are skipped. */
async function pickEach(workspace: Workspace, commits: Commit[]): Promise<string | undefined> {
  const { run } = workspace;
  for (const { sha } of commits) {
    if ((await run(["cherry-pick", "-x", sha], [1])).exitCode === 0) continue;
    const conflicts = await unmergedFiles(workspace);
    await run(["reset", "--quiet", "--hard"]);
    if (conflicts.length > 0) return undefined;
  }
  return revision(workspace, "HEAD^{tree}");
}

/**
 * Applies the change to the workspace's HEAD. The commits are kept apart when they add up to the whole change.
 * When they don't, as when a merge among them resolved a conflict, they become one commit under `subject`,
 * with all of their messages.
 */
export async function cherryPickLanded(workspace: Workspace, landed: Landed, subject: string): Promise<Picked> {
  const { dir, run } = workspace;
  const { before, after, commits, merges } = landed;
  const start = await revision(workspace, "HEAD");
  const whole = (await run(["commit-tree", "-p", before, "-m", "The whole change", `${after}^{tree}`])).text;
  const { exitCode, stderr } = await run(["cherry-pick", "--no-commit", whole], [1]);
  if (exitCode !== 0) {
    const files = await unmergedFiles(workspace);
    if (files.length === 0) throw new GitError(`git cherry-pick failed: ${stderr.trim()}`);
    return { type: "conflict", files };
  }
  const tree = (await run(["write-tree"])).text;
  if (tree === (await revision(workspace, "HEAD^{tree}"))) return { type: "present" };

  await run(["reset", "--quiet", "--hard"]);
  if ((await pickEach(workspace, commits)) !== tree) {
    const folded = [...commits, ...merges];
    const messageFile = join(dir, ".git/FOLDED_MSG");
    await writeFile(messageFile, foldedMessage(subject, after, folded[0]?.author, folded));
    await run(["reset", "--quiet", "--hard", start]);
    await run(["read-tree", "--reset", "-u", tree]);
    await run(["commit", "--quiet", "--allow-empty-message", `--reuse-message=${folded[0]?.sha ?? after}`]);
    await run(["commit", "--quiet", "--amend", "--cleanup=whitespace", `--file=${messageFile}`]);
  }
  return { type: "picked", sha: await revision(workspace, "HEAD") };
}
