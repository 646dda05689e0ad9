// Turns untrusted patches into a commit. They are applied only to an index, so their files never reach the disk.
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ProblemError } from "../lib/problem.ts";
import { quoted, shortSha } from "../lib/text/words.ts";
import { ABSENT_MODE, BY_HAND, changeProblems, type Links, type TreeChange } from "../policy/regenerate.ts";
import { assertFitsOnDisk, listCommit, readStored, withSizes } from "./contents.ts";
import type { Mirror } from "./mirror.ts";
import { commitId, git } from "./run.ts";
import { type Committer, type Workspace, withEmptyWorkspace } from "./workspace.ts";

export interface Patch {
  generator: string;
  /** As `git diff --binary` writes it. */
  diff: Uint8Array;
}

interface Change extends TreeChange {
  /** The path's exact bytes, which need not be UTF-8, in git's quoting. */
  exactPath: string;
}

// A small binary patch can unpack to gigabytes, and git does that in memory.
const MAX_UNPACKED_BYTES = 256 * 1024 ** 2;
const MAX_LINK_BYTES = 4096;
const RAW_CHANGE = /:(\d+) (\d+) \w+ (\w+) \w+\0([^\0]+)\0/g;

export async function readCommit(mirror: Mirror, sha: string): Promise<{ parents: string[]; message: string }> {
  await mirror.fetch(sha);
  const { stdout } = await git(mirror.dir, ["log", "--max-count=1", "--format=%P%n%B", commitId(sha), "--"]);
  const [parents = "", ...lines] = stdout.toString().split("\n");
  return { parents: parents.split(" ").filter(Boolean), message: lines.join("\n") };
}

function declaredBytes(diff: Uint8Array): number {
  const sizes = Buffer.from(diff)
    .toString("latin1")
    .matchAll(/^GIT binary patch\n(?:literal|delta) (\d+)/gm);
  return [...sizes].reduce((sum, [, size]) => sum + Number(size), 0);
}

async function changesOf({ dir, run }: Workspace, head: string, { generator, diff }: Patch): Promise<Change[]> {
  if (declaredBytes(diff) > MAX_UNPACKED_BYTES) {
    throw new ProblemError({ cause: `The patch of ${quoted(generator)} unpacks to over 256 MB.`, remedy: BY_HAND });
  }
  const file = join(dir, "patch");
  await writeFile(file, diff);
  await run(["read-tree", head]);
  const env = { GIT_ALLOC_LIMIT: String(MAX_UNPACKED_BYTES) };
  const args = ["apply", "--cached", "--whitespace=nowarn", file];
  const applied = await git(dir, args, { env, accept: [1, 128], fills: dir });
  await rm(file);
  const tree = applied.exitCode === 0 ? await run(["write-tree"], [128]) : applied;
  if (tree.exitCode !== 0) {
    throw new ProblemError({
      cause: `The patch of ${quoted(generator)} doesn't apply to ${quoted(shortSha(head))}.`,
      remedy: BY_HAND,
      detail: tree.stderr.trim().slice(0, 2000),
    });
  }
  const { stdout } = await run(["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", head, tree.text]);
  return [...stdout.toString("latin1").matchAll(RAW_CHANGE)].map(([, oldMode = "", mode = "", blob = "", raw = ""]) => {
    const bytes = Buffer.from(raw, "latin1");
    const exactPath = `"${[...bytes].map((byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("")}"`;
    return { generator, path: bytes.toString(), exactPath, oldMode, mode, blob };
  });
}

async function linksOf({ dir }: Mirror, head: string): Promise<Links> {
  const listed = (await listCommit(dir, head)).filter(({ isLink }) => isLink);
  const links = (await withSizes({ dir }, listed)).filter(({ size }) => size <= MAX_LINK_BYTES);
  const targets = new Map<string, string>();
  for await (const [{ path }, bytes] of readStored(dir, links)) targets.set(path, bytes.toString());
  return targets;
}

/**
 * Applies each patch to `head` by itself, and commits all that they change as the HEAD of a workspace without files.
 * Throws a ProblemError when they don't apply, disagree or touch what they may not.
 */
export async function withPatchCommit<T>(
  mirror: Mirror,
  { head, patches, committer, message }: { head: string; patches: Patch[]; committer: Committer; message: string },
  use: (workspace: Workspace) => Promise<T>,
): Promise<T> {
  await mirror.fetch(commitId(head));
  await assertFitsOnDisk(mirror, head);
  return withEmptyWorkspace(mirror, committer, async (workspace) => {
    const { dir, run } = workspace;
    await run(["config", "core.protectHFS", "true"]);
    let changes: Change[] = [];
    for (const patch of patches) changes = changes.concat(await changesOf(workspace, head, patch));
    if (changes.length === 0) throw new ProblemError({ cause: "The patch changes nothing.", remedy: BY_HAND });
    const problems = changeProblems(changes, await linksOf(mirror, head));
    if (problems.length > 0) throw new ProblemError(...problems);

    // Deletions first, since a file may take a folder's place.
    const input = changes
      .toSorted((a, b) => Number(b.mode === ABSENT_MODE) - Number(a.mode === ABSENT_MODE))
      .map(({ mode, blob, exactPath }) => `${mode} ${blob}\t${exactPath}\n`)
      .join("");
    await run(["read-tree", head]);
    await git(dir, ["update-index", "--index-info"], { input });
    const tree = await run(["write-tree"]);
    const commit = await run(["commit-tree", "-p", head, "-m", message, tree.text]);
    await run(["update-ref", "--no-deref", "HEAD", commit.text]);
    return use(workspace);
  });
}
