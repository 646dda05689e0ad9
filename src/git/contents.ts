import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import { ProblemError } from "../lib/problem.ts";
import { assertRoom } from "../lib/system/room.ts";
import { withScratchFolder } from "../lib/system/scratch.ts";
import type { Mirror } from "./mirror.ts";
import { commitId, fields, GitError, git } from "./run.ts";

const MAX_CHECKOUT_BYTES = 2 * 1024 ** 3;
const BATCH_BYTES = 8 * 1024 ** 2;

export async function readBlob(mirror: Mirror, sha: string, path: string): Promise<Buffer | undefined> {
  await mirror.fetch(sha);
  return readLocalBlob(mirror, sha, path);
}

export async function readLocalBlob({ dir, supply }: Blobs, sha: string, path: string): Promise<Buffer | undefined> {
  const [entry] = fields(await git(dir, ["ls-tree", "-z", commitId(sha), "--", path]));
  const blob = entry?.match(/^\d+ blob (\w+)\t/)?.[1];
  if (!blob) return undefined;
  await supply?.([blob]);
  return (await git(dir, ["cat-file", "blob", blob])).stdout;
}

/** Gives the checkout's size. A few kilobytes of trees can describe terabytes of files. */
export function checkoutBytes(sizes: number[]): number {
  // Even an empty file takes a block.
  const bytes = sizes.reduce((sum, size) => sum + Math.max(size, 4096), 0);
  if (bytes <= MAX_CHECKOUT_BYTES) return bytes;
  throw new ProblemError({ cause: "The commit's files take more than 2 GB.", remedy: "Keep large files out of git." });
}

export async function assertFitsOnDisk(mirror: Pick<Mirror, "dir">, sha: string): Promise<number> {
  const sizes = await git(mirror.dir, ["ls-tree", "-r", "--format=%(objectsize)", commitId(sha)]);
  return checkoutBytes(sizes.text.split("\n").map((size) => Number(size) || 0));
}

/** Gives `use` an empty folder, and the environment in which git has that as its work tree, with an index to itself. */
export const withWorkTree = <T>(
  { dir, scratch }: Pick<Mirror, "dir" | "scratch">,
  use: (root: string, options: { env: Record<string, string>; fills: string }) => Promise<T>,
): Promise<T> =>
  withScratchFolder(scratch, async (folder) => {
    const root = join(folder, "files");
    await mkdir(root);
    // A person's own repository may have either, and each would write beside its own index.
    const GIT_CONFIG_PARAMETERS = "'core.sparseCheckout=false' 'core.splitIndex=false'";
    const env = { GIT_DIR: dir, GIT_WORK_TREE: root, GIT_INDEX_FILE: join(folder, "index"), GIT_CONFIG_PARAMETERS };
    return use(root, { env, fills: folder });
  });

/** Writes the commit's files to a folder that lasts as long as `use` does. */
export async function withFiles<T>(mirror: Mirror, sha: string, use: (root: string) => Promise<T>): Promise<T> {
  await mirror.fetch(sha);
  await assertRoom(mirror.scratch, await assertFitsOnDisk(mirror, sha));
  return withWorkTree(mirror, async (root, options) => {
    await git(root, ["read-tree", "--reset", "-u", sha], options);
    return use(root);
  });
}

/** A file, a link or a submodule. */
export interface Entry {
  path: string;
  /** The path's bytes, as Latin-1. Names that aren't UTF-8 may differ only here. */
  rawPath: string;
  mode: string;
  blob: string;
  isLink: boolean;
}

export interface StoredFile extends Entry {
  size: number;
}

export const isFile = ({ mode }: Entry): boolean => mode !== "160000";

// The review lists the same base commit for every push to every pull request. The size is in files.
const listings = new LRUCache<string, readonly Entry[]>({
  maxSize: 20_000,
  sizeCalculation: ({ length }) => length + 1,
});

/** Reads only trees, since a size would need its blob. */
export async function listEntries(gitDir: string, sha: string): Promise<readonly Entry[]> {
  const key = `${gitDir} ${commitId(sha)}`;
  const known = listings.get(key);
  if (known) return known;
  const { stdout } = await git(gitDir, ["ls-tree", "-r", "-z", "--full-tree", sha]);
  const entries = Array.from(
    stdout.toString("latin1").matchAll(/(\d+) \w+ (\w+)\t([^\0]+)\0/g),
    ([, mode = "", blob = "", rawPath = ""]) => {
      const path = /[\x80-\xff]/.test(rawPath) ? Buffer.from(rawPath, "latin1").toString() : rawPath;
      return { path, rawPath, mode, blob, isLink: mode === "120000" };
    },
  );
  listings.set(key, entries);
  return entries;
}

export const listCommit = async (gitDir: string, sha: string): Promise<Entry[]> =>
  (await listEntries(gitDir, sha)).filter(isFile);

/** A repository, which may have to fetch blobs before they are read. */
export interface Blobs {
  dir: string;
  supply?: ((blobs: string[]) => Promise<void>) | undefined;
}

const unreadable = ({ path }: Entry) => new GitError(`git could not read ${JSON.stringify(path)}`);

/** Rejects unless git has every one of the files. */
export async function withSizes({ dir, supply }: Blobs, files: Entry[]): Promise<StoredFile[]> {
  if (files.length === 0) return [];
  const blobs = files.map(({ blob }) => blob);
  await supply?.(blobs);
  const args = ["cat-file", "--buffer", "--batch-check=%(objectsize)"];
  const sizes = (await git(dir, args, { input: `${blobs.join("\n")}\n` })).text.split("\n");
  return files.map((file, index) => {
    const size = Number(sizes[index]);
    if (Number.isNaN(size)) throw unreadable(file);
    return { ...file, size };
  });
}

/** Reads many files with few processes, holding a few megabytes at a time. */
export async function* readStored(gitDir: string, files: StoredFile[]): AsyncGenerator<[StoredFile, Buffer]> {
  for (let next = 0; next < files.length; ) {
    const first = next;
    for (let bytes = 0; next < files.length && bytes < BATCH_BYTES; next++) bytes += (files[next]?.size ?? 0) + 100;
    const batch = files.slice(first, next);
    const input = batch.map(({ blob }) => `${blob}\n`).join("");
    const { stdout } = await git(gitDir, ["cat-file", "--batch"], { input });
    let offset = 0;
    for (const file of batch) {
      const header = `${file.blob} blob ${file.size}\n`;
      const start = offset + header.length;
      if (stdout.toString("latin1", offset, start) !== header) throw unreadable(file);
      offset = start + file.size + 1;
      yield [file, stdout.subarray(start, start + file.size)];
    }
  }
}

/** A rename gives both its paths. */
export const filesChanged = async (dir: string, from: string, to: string): Promise<string[]> =>
  fields(await git(dir, ["diff-tree", "-r", "-z", "--name-only", "--no-renames", commitId(from), commitId(to)]));
