import { LRUCache } from "lru-cache";
import { type Problem, ProblemError } from "../lib/problem.ts";
import { quoted } from "../lib/text/words.ts";
import { MAX_CODEOWNERS_BYTES } from "../policy/owners/codeowners.ts";
import { indexCodeowners, indexOwners, isOwnershipFile } from "../policy/owners/index.ts";
import { ALIASES_PATH, CODEOWNERS_PATHS } from "../policy/owners/reading.ts";
import type { OwnersIndex, OwnersMode, Source } from "../policy/owners/types.ts";
import { type Entry, listCommit, readStored, type StoredFile, withSizes } from "./contents.ts";
import { git } from "./run.ts";

const MAX_TOTAL_BYTES = 16 * 1024 * 1024;
/** Roughly what an index costs before its files are counted. */
const ENTRY_BYTES = 4096;

// Commits never change, so neither do these answers.
const loaded = new LRUCache<string, { index: OwnersIndex | undefined }>({ maxSize: 2 * MAX_TOTAL_BYTES });

const problemWith = (path: string, cause: string): Problem => ({
  cause: `${quoted(path)} ${cause}.`,
  remedy: "Replace it with a plain file that lists the owners.",
});

const totalSize = (files: StoredFile[]) => files.reduce((sum, { size }) => sum + size, 0);

async function readFiles(gitDir: string, files: StoredFile[]): Promise<Source[]> {
  const wanted = files.filter(({ size, isLink }) => !isLink && size <= MAX_CODEOWNERS_BYTES);
  if (totalSize(wanted) > MAX_TOTAL_BYTES)
    throw new ProblemError({ cause: "The OWNERS files take more than 16 MB together.", remedy: "Use aliases." });
  const contents = new Map<StoredFile, Buffer>();
  for await (const [file, bytes] of readStored(gitDir, wanted)) contents.set(file, bytes);
  return files.map((file) => ({
    path: file.path,
    content:
      contents.get(file) ??
      problemWith(file.path, file.isLink ? "is a symbolic link that can't be followed" : "is too large"),
  }));
}

/** Git resolves the link inside the commit, so it can't reach this machine's files. Git gives a blob, not a path. */
async function linkTargets(gitDir: string, sha: string, path: string, tree: Entry[]): Promise<StoredFile[]> {
  const { text } = await git(gitDir, ["cat-file", "--batch-check", "--follow-symlinks"], { input: `${sha}:${path}\n` });
  const targets = tree.filter(({ blob, isLink }) => !isLink && text.startsWith(`${blob} blob `));
  return withSizes({ dir: gitDir }, targets);
}

async function readOwners(gitDir: string, sha: string, tree: Entry[], found: StoredFile[]) {
  const owners = found.filter(({ path }) => path !== ALIASES_PATH);
  const plain = owners.filter(({ isLink }) => !isLink);
  if (plain.length === 0) return undefined;
  const aliases = found.find(({ path }) => path === ALIASES_PATH);
  const targets = aliases?.isLink ? await linkTargets(gitDir, sha, ALIASES_PATH, tree) : [];
  const index = indexOwners(
    await readFiles(gitDir, aliases ? [...plain, { ...(targets[0] ?? aliases), path: ALIASES_PATH }] : plain),
  );
  const links = owners
    .filter(({ isLink }) => isLink)
    .map(({ path }) => problemWith(path, "is a link, so it is skipped"));
  return {
    ...index,
    files: [...index.files, ...targets.map(({ path }) => path)],
    warnings: [...index.warnings, ...links],
  };
}

async function readCodeowners(gitDir: string, found: StoredFile[]) {
  const [first] = CODEOWNERS_PATHS.flatMap((path) => found.filter((file) => file.path === path));
  const [source] = first ? await readFiles(gitDir, [first]) : [];
  return source && indexCodeowners(source);
}

/** Undefined when the commit has no ownership files. The commit must be in `gitDir` already. */
export async function loadOwners(gitDir: string, sha: string, mode: OwnersMode): Promise<OwnersIndex | undefined> {
  const key = `${mode} ${sha}`;
  const known = loaded.get(key);
  if (known) return known.index;
  const tree = await listCommit(gitDir, sha);
  const named = tree.filter(({ path }) => isOwnershipFile(path, mode));
  const found = await withSizes({ dir: gitDir }, named);
  const index = await (mode === "owners" ? readOwners(gitDir, sha, tree, found) : readCodeowners(gitDir, found));
  loaded.set(key, { index }, { size: totalSize(found) + ENTRY_BYTES * (found.length + 1) });
  return index;
}
