// The commits between two releases.
import { ProblemError } from "../lib/problem.ts";
import { commitId, git } from "./run.ts";

const MAX_COMMITS = 20_000;

export interface LoggedCommit {
  sha: string;
  parents: string[];
  author: string;
  message: string;
  /** What it changed from its first parent. */
  files: string[];
}

/** Without `from`, all of history. Reads no blob, so a partial clone will do. */
export async function commitsBetween(dir: string, from: string | undefined, to: string): Promise<LoggedCommit[]> {
  const range = [commitId(to), ...(from ? [`^${commitId(from)}`] : []), "--"];
  const count = Number((await git(dir, ["rev-list", "--count", ...range])).text);
  if (count > MAX_COMMITS)
    throw new ProblemError({
      cause: `That range has ${count} commits, and notes are made for at most ${MAX_COMMITS}.`,
      remedy: "Start from a later release.",
    });
  // No path and no field is empty, so a run of NULs can only begin a commit.
  const format = "--format=%x00%x00%H %P%n%an%n%B";
  const flags = [
    "-z",
    "--name-only",
    "--no-renames",
    "--diff-merges=first-parent",
    "--no-show-signature",
    "--no-mailmap",
  ];
  const { stdout } = await git(dir, ["log", ...flags, format, ...range]);
  return stdout
    .toString()
    .split(/\0{2,}/)
    .filter(Boolean)
    .map((entry) => {
      const [head = "", ...files] = entry.split("\0");
      const [ids = "", author = "", ...message] = head.split("\n");
      const [sha = "", ...parents] = ids.trim().split(" ");
      return {
        ...{ sha, parents, author, message: message.join("\n").trim() },
        files: files.map((file) => file.replace(/^\n/, "")).filter(Boolean),
      };
    });
}

/** The commit and its ancestors, children before their parents. */
export const ancestry = async (dir: string, sha: string): Promise<string[]> =>
  (await git(dir, ["rev-list", "--date-order", commitId(sha), "--"])).text.split("\n");
