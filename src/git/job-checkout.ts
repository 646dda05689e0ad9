// What a job's pod gets of a repository: one commit, and as little history as its scripts need.

import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { unique } from "../lib/collections.ts";
import { ProblemError } from "../lib/problem.ts";
import { Shared } from "../lib/shared.ts";
import { asRefusal, onceItMayFit } from "../lib/system/room.ts";
import { makeScratchFolder, withScratchFolder } from "../lib/system/scratch.ts";
import { listed, quoted } from "../lib/text/words.ts";
import type { Checkout } from "../policy/runs/types.ts";
import { mergeCommit, treeOf } from "./compare.ts";
import { assertFitsOnDisk } from "./contents.ts";
import { quarantine } from "./fetch.ts";
import type { Mirror, Tag } from "./mirror.ts";
import { commitId, GitError, git } from "./run.ts";

interface CheckoutRequest {
  sha: string;
  /** When given, `sha` is merged into it. */
  baseSha?: string;
  /** Skips the merge: `sha` already contains the base, or is wanted without it. */
  asItIs?: boolean;
  /** Becomes a branch at `baseSha`, or at `sha` where there is no base. */
  baseBranch?: string;
}

/** With more fork points, finding the least history costs more than sending all of it. */
const MAX_FORK_POINTS = 30;

type Pack = Pick<Checkout, "packFile" | "dispose">;

/** A commit's jobs start together, and one pack serves them all. */
const packs = new Shared<Pack>();

/** The commit that a job tests. */
export async function testedCommit(mirror: Mirror, { sha, baseSha, asItIs }: CheckoutRequest): Promise<string> {
  const [head, base] = [commitId(sha), commitId(baseSha ?? sha)];
  await mirror.fetch(head, base);
  return head === base || asItIs ? head : testMerge(mirror, base, head);
}

/** The tags that `git describe` could name for a commit, the nearest first. */
export async function nearestTags(mirror: Mirror, commit: string): Promise<Tag[]> {
  await mirror.fetch(commit);
  return describingTags(mirror, await mirror.tags(), commit);
}

export async function checkoutFor(mirror: Mirror, request: CheckoutRequest): Promise<Checkout> {
  const { sha, baseSha, baseBranch } = request;
  const [head, base] = [commitId(sha), commitId(baseSha ?? sha)];
  const commit = await testedCommit(mirror, request);
  const [allTags, branches] = await Promise.all([
    mirror.tags(),
    baseBranch === undefined ? {} : branchRefs(mirror, baseBranch, base),
  ]);
  const tags = await describingTags(mirror, allTags, commit);
  const [tree, shallow] = await Promise.all([
    treeOf(mirror, commit),
    historyEdge(mirror, { base, head, commit }, unique(tags.map((tag) => tag.commit))),
  ]);
  const refs = { ...branches, ...Object.fromEntries(tags.map(({ ref, object }) => [ref, object])) };

  const wanted = unique([commit, ...Object.values(refs), base]);
  const input = [...shallow.map((edge) => `--shallow ${edge}`), ...wanted, ""].join("\n");
  const { value, release } = await packs.hold(`${mirror.dir} ${input}`, async () => {
    await assertFitsOnDisk(mirror, commit);
    return onceItMayFit(`pack ${commit}`, mirror.scratch, () => pack(mirror, input));
  });
  return { packFile: value.packFile, dispose: release, commit, tree, shallow, refs };
}

async function pack({ dir, scratch }: Mirror, input: string): Promise<Pack> {
  const { path, remove } = await makeScratchFolder(scratch);
  try {
    const options = { input, env: await quarantine(dir, path), fills: path };
    // The mirror's deltas are reused. Trying more than a file's next version for new ones costs seconds, and saves little.
    const args = ["pack-objects", "--quiet", "--revs", "--window=1", join(path, "commit")];
    const { text } = await git(dir, args, options);
    return { packFile: join(path, `commit-${text}.pack`), dispose: remove };
  } catch (error) {
    await remove();
    throw asRefusal(error, scratch);
  }
}

/** The same parents always give the same commit, on any worker. */
async function testMerge(mirror: Mirror, base: string, head: string): Promise<string> {
  const date = Number((await git(mirror.dir, ["log", "-1", "--format=%ct", base])).text) + 1;
  const committer = { name: "Slipway", email: "slipway@invalid" };
  const message = `Merge ${head} into ${base}`;
  const result = await mergeCommit(mirror, { onto: base, head, message, committer, date });
  if ("commit" in result) return result.commit;
  throw new ProblemError({
    cause: `It conflicts with its base branch in ${listed(result.conflicts.map(quoted))}.`,
    remedy: "Resolve the conflicts and push.",
  });
}

/** Where history may be cut off without changing `base..head`, the merge base, or how far `commit` is from a tag. */
async function historyEdge(
  { dir }: Mirror,
  { base, head, commit }: Record<"base" | "head" | "commit", string>,
  tagged: string[],
): Promise<string[]> {
  if (head === base && tagged.length === 0) return [head];
  const whole = new Set<string>();
  const needed = new Set([base, head]);
  const keepWhole = async (...range: string[]) => {
    const { text } = await git(dir, ["rev-list", "--parents", ...range]);
    for (const [commit, ...parents] of text.split("\n").map((line) => line.split(" "))) {
      if (commit) whole.add(commit);
      for (const parent of parents) needed.add(parent);
    }
  };
  const edge = () => [...needed].filter((commit) => !whole.has(commit));

  await keepWhole(`${base}...${head}`);
  for (const tag of tagged) await keepWhole(`${tag}..${commit}`);
  const forkPoints = edge();
  if (forkPoints.length > MAX_FORK_POINTS) return [];
  // Merging the base gives a branch several fork points. Each must stay an ancestor of the base and the tags.
  for (const point of forkPoints.length > 1 ? forkPoints : [])
    await keepWhole("--ancestry-path", `^${point}`, base, ...tagged);
  return edge();
}

async function branchRefs({ dir }: Mirror, branch: string, commit: string): Promise<Record<string, string>> {
  const { exitCode } = await git(dir, ["check-ref-format", `refs/heads/${branch}`], { accept: [1] });
  if (exitCode !== 0) throw new GitError(`${JSON.stringify(branch)} is not a branch name`);
  return { [`refs/heads/${branch}`]: commit, [`refs/remotes/origin/${branch}`]: commit };
}

/** Makefiles take their version from `git describe`: with `--tags`, without, and each with the usual `--match "v*"`. */
const WAYS_TO_DESCRIBE: ((tag: Tag) => boolean)[] = [
  () => true,
  ({ object, commit }) => object !== commit,
  ({ ref }) => ref.startsWith("refs/tags/v"),
  ({ ref, object, commit }) => object !== commit && ref.startsWith("refs/tags/v"),
];

/** Every tag on a commit that `git describe` would name for `commit`. Also fetches their tag objects. */
async function describingTags(mirror: Mirror, all: Tag[], commit: string): Promise<Tag[]> {
  if (all.length === 0) return [];
  const input = all.map((tag) => `${tag.commit}\n`).join("");
  const types = (await git(mirror.dir, ["cat-file", "--batch-check=%(objecttype)"], { input })).text.split("\n");
  const known = all.filter((_, index) => types[index] === "commit");

  const nearest = await withScratchFolder(mirror.scratch, async (folder) => {
    await Promise.all([mkdir(join(folder, "refs")), writeFile(join(folder, "HEAD"), "ref: refs/heads/none\n")]);
    const env = { GIT_DIR: folder, GIT_OBJECT_DIRECTORY: join(mirror.dir, "objects") };
    const found: string[] = [];
    // Each tag becomes a lightweight tag named after its commit, so that no tag object is needed yet.
    const refsOf = (tags: Tag[]) => unique(tags.map((tag) => `${tag.commit} refs/tags/at-${tag.commit}\n`)).join("");
    for (const refs of unique(WAYS_TO_DESCRIBE.map((counts) => refsOf(known.filter(counts)))).filter(Boolean)) {
      await writeFile(join(folder, "packed-refs"), refs);
      const { text } = await git(folder, ["describe", "--tags", "--always", "--abbrev=0", commitId(commit)], { env });
      if (text.startsWith("at-")) found.push(text.slice("at-".length));
    }
    return found;
  });
  const tags = unique(nearest).flatMap((each) => known.filter((tag) => tag.commit === each));
  await mirror.fetch(...tags.filter((tag) => tag.object !== tag.commit).map(({ object }) => object));
  return tags;
}
