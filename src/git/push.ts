import { withScratchFolder } from "../lib/system/scratch.ts";
import { clip } from "../lib/text/words.ts";
import type { Mirror } from "./mirror.ts";
import { commitId, GitError, git } from "./run.ts";
import type { Workspace } from "./workspace.ts";

type PushResult = { outcome: "pushed" | "stale" } | { outcome: "refused"; reason: string };

/** Moves the branch to the workspace's HEAD, but only if it is still at `expected`; undefined means absent. */
export async function pushWithLease(
  mirror: Mirror,
  { dir }: Workspace,
  target: { repository: string; branch: string; expected: string | undefined },
): Promise<PushResult> {
  const ref = `refs/heads/${target.branch}`;
  const expected = target.expected === undefined ? "" : commitId(target.expected);
  return push(mirror, dir, target.repository, `--force-with-lease=${ref}:${expected}`, `HEAD:${ref}`);
}

/** Moves the branch back, but only if it is still at the workspace's HEAD. */
export function undoPush(
  mirror: Mirror,
  { dir }: Workspace,
  target: { repository: string; branch: string; previous: string },
): Promise<PushResult> {
  const ref = `refs/heads/${target.branch}`;
  return push(mirror, dir, target.repository, `--force-with-lease=${ref}:HEAD`, `${commitId(target.previous)}:${ref}`);
}

/** Points a ref that is Slipway's alone at the workspace's HEAD. */
export const pushOwnRef = (mirror: Mirror, { dir }: Workspace, repository: string, ref: string): Promise<PushResult> =>
  push(mirror, dir, repository, "--force", `HEAD:${ref}`);

/** Creates a ref of Slipway's own at a commit in the mirror. Repeating it changes nothing. */
export const pushCommit = (mirror: Mirror, repository: string, commit: string, ref: string): Promise<PushResult> =>
  push(mirror, mirror.dir, repository, "--no-force", `${commitId(commit)}:${ref}`);

/** A ref that is already gone counts as deleted. */
export const deleteOwnRef = (mirror: Mirror, repository: string, ref: string): Promise<PushResult> =>
  withScratchFolder(mirror.scratch, async (dir) => {
    await git(dir, ["init", "--quiet", "--bare", "--template="]);
    return push(mirror, dir, repository, "--force", `:${ref}`);
  });

/** Git's summary says only that a rule declined. The lines after GitHub's code, such as GH013, name the rule. */
export function ruleBroken(stderr: string): string | undefined {
  const lines = stderr.split(/[\r\n]+/).flatMap((line) => /^remote:(.*)/.exec(line)?.[1]?.trim() ?? []);
  const start = lines.findIndex((line) => /^(error: )?GH\d{3}: /.test(line));
  if (start < 0) return undefined;
  const sentences = lines
    .slice(start)
    .filter((line, index) => index === 0 || /^(-|error:) /.test(line))
    .map((line) => line.replace(/^(- |error: )?(GH\d{3}: )?/, "").replace(/\.$/, ""));
  return clip([...new Set(sentences)].join(". "), 600);
}

async function push(
  mirror: Mirror,
  dir: string,
  repository: string,
  force: string,
  refspec: string,
): Promise<PushResult> {
  const url = mirror.pushUrlOf(repository);
  const { exitCode, text, stderr } = await git(dir, ["push", "--porcelain", force, url, refspec], {
    credentials: await mirror.credentials(),
    accept: [1, 128],
  });
  if (exitCode === 0) return { outcome: "pushed" };
  if (text.includes("(stale info)")) return { outcome: "stale" };
  const rejection = /\[remote rejected\] \((.*)\)/.exec(text)?.[1];
  if (rejection) return { outcome: "refused", reason: ruleBroken(stderr) ?? rejection };
  if (/error: 40[34]|not found|denied/i.test(stderr)) return { outcome: "refused", reason: "permission denied" };
  throw new GitError(`git push failed: ${stderr.trim()}`);
}
