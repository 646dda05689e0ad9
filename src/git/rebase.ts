import type { CommitFacts, RebaseFacts } from "../policy/rebase.ts";
import { mergeTrees } from "./compare.ts";
import type { Mirror } from "./mirror.ts";
import { commitId, fields, GitError } from "./run.ts";
import { unmergedFiles, type Workspace } from "./workspace.ts";

/** Replays the workspace's commits onto another, keeping their authors. */
export async function rebaseOnto(
  { run }: Workspace,
  onto: string,
  autosquash: boolean,
): Promise<{ sha: string } | { conflicts: string[] }> {
  // Folding commits drops the lines that git takes for comments, and "#12 is why" isn't one.
  if (autosquash) await run(["config", "core.commentChar", "\x01"]);
  const mode = autosquash ? ["--interactive", "--autosquash", "--empty=drop"] : [];
  const { exitCode, stderr } = await run(["rebase", "--quiet", ...mode, commitId(onto)], [1]);
  if (exitCode === 0) return { sha: (await run(["rev-parse", "HEAD"])).text };
  const conflicts = await unmergedFiles({ run });
  if (conflicts.length === 0) throw new GitError(`git rebase failed: ${stderr.trim()}`);
  return { conflicts };
}

/** The raw format is the only one that shows a signature without checking it. */
async function commitsIn({ run }: Workspace, ...range: string[]): Promise<CommitFacts[]> {
  return fields(await run(["log", "-z", "--format=raw", "--reverse", ...range, "--"])).map((entry) => {
    const [head = "", ...body] = entry.split("\n\n");
    const headers = head.split("\n");
    const values = (name: string) =>
      headers.filter((line) => line.startsWith(`${name} `)).map((line) => line.slice(name.length + 1));
    return {
      sha: values("commit")[0] ?? "",
      isMerge: values("parent").length > 1,
      isSigned: values("gpgsig").length + values("gpgsig-sha256").length > 0,
      committer: values("committer")[0]?.replace(/>[^>]*$/, ">") ?? "",
      message: body.join("\n\n").replace(/^ {4}/gm, ""),
    };
  });
}

/** What a finished rebase did, for judging before it is pushed. */
export async function inspectRebase(
  mirror: Mirror,
  workspace: Workspace,
  commits: { base: string; head: string; result: string },
): Promise<RebaseFacts> {
  const [base, head, result] = [commitId(commits.base), commitId(commits.head), commitId(commits.result)];
  const { tree, conflicts } = await mergeTrees(mirror, base, head);
  const compared = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none"];
  return {
    differences: tree && conflicts.length === 0 ? fields(await workspace.run([...compared, tree, result])) : undefined,
    replaced: await commitsIn(workspace, head, `^${base}`, `^${result}`),
    rebased: await commitsIn(workspace, result, `^${base}`),
  };
}
