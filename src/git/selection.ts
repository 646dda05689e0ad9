// Checks out or searches some of a commit's files, through an index that has only those, so that git reads no others.
import { assertRoom } from "../lib/system/room.ts";
import { type Blobs, checkoutBytes, type Entry, isFile, withSizes, withWorkTree } from "./contents.ts";
import { fields, GitError, git } from "./run.ts";

/** `dir` is the absolute path of a git directory, and `scratch` a folder for throwaway checkouts. */
export type Repository = Blobs & { scratch: string };

const withIndexOf = <T>(repository: Repository, entries: Entry[], use: Parameters<typeof withWorkTree<T>>[1]) =>
  withWorkTree(repository, async (root, options) => {
    const lines = entries.map(({ mode, blob, rawPath }) => `${mode} ${blob}\t${rawPath}\0`);
    const input = Buffer.from(lines.join(""), "latin1");
    const { stderr } = await git(root, ["update-index", "-z", "--index-info"], { ...options, input });
    // Git only warns of a path that it won't check out, such as one through `.git`.
    if (stderr.includes("Ignoring path")) throw new GitError(`git update-index failed: ${stderr.trim()}`);
    return use(root, options);
  });

/** Writes the entries to a folder that lasts as long as `use` does. */
export async function withEntries<T>(
  repository: Repository,
  entries: Entry[],
  use: (root: string) => Promise<T>,
): Promise<T> {
  const files = await withSizes(repository, entries.filter(isFile));
  const submodules = entries.filter((entry) => !isFile(entry));
  await assertRoom(repository.scratch, checkoutBytes([...files.map(({ size }) => size), ...submodules.map(() => 0)]));
  return withIndexOf(repository, entries, async (root, options) => {
    await git(root, ["checkout-index", "--all"], options);
    return use(root);
  });
}

/** The paths of the files that hold one of the words. */
export async function filesMentioning(repository: Repository, files: Entry[], words: string[]): Promise<string[]> {
  // `git grep` would pass over a file that it can't read.
  if ((await withSizes(repository, files)).length === 0) return [];
  return withIndexOf(repository, files, async (root, { env }) => {
    const args = ["grep", "--cached", "--text", "-l", "-z", "-F", "--no-color", "-f", "-"];
    return fields(await git(root, args, { env, input: words.join("\n"), accept: [1] }));
  });
}
