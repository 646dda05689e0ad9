// A person's own checkout, for the command line. Nothing here writes or fetches.
import { ProblemError } from "../lib/problem.ts";
import { quoted } from "../lib/text/words.ts";
import { filesChanged } from "./contents.ts";
import { commitId, GitError, git } from "./run.ts";

const USUAL_BASES = ["upstream/HEAD", "origin/HEAD", "origin/main", "origin/master", "main", "master"];

export interface LocalCheckout {
  root: string;
  /** The given folder, relative to the root: empty, or ending in a slash. */
  prefix: string;
}

export async function openCheckout(dir: string): Promise<LocalCheckout> {
  try {
    const { stdout } = await git(dir, ["rev-parse", "--show-toplevel", "--show-prefix"]);
    const [root = dir, prefix = ""] = stdout.toString().split("\n");
    return { root, prefix };
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    throw new ProblemError({
      cause: `${quoted(dir)} can't be read as a git checkout (${error.message.split("\n")[0]}).`,
      remedy: "Run this in one, or name one with `--repo`.",
    });
  }
}

export const gitDirOf = async ({ root }: LocalCheckout): Promise<string> =>
  (await git(root, ["rev-parse", "--absolute-git-dir"])).text;

async function findCommit({ root }: LocalCheckout, revision: string): Promise<string | undefined> {
  const args = ["rev-parse", "--verify", "--quiet", "--end-of-options", `${revision}^{commit}`];
  const { exitCode, text } = await git(root, args, { accept: [1, 128] });
  return exitCode === 0 ? text : undefined;
}

export async function resolveCommit(checkout: LocalCheckout, revision: string): Promise<string> {
  const sha = await findCommit(checkout, revision);
  if (sha) return sha;
  throw new ProblemError({
    cause: `${quoted(revision)} is not a commit in this checkout.`,
    remedy: "Check its spelling, or fetch it.",
  });
}

/** The branch that a pull request from here would most likely go to. */
export async function usualBase(checkout: LocalCheckout): Promise<string | undefined> {
  for (const name of USUAL_BASES) if (await findCommit(checkout, name)) return name;
  return undefined;
}

/** What a pull request from `head` would change. */
export async function changesSince({ root }: LocalCheckout, base: string, head: string) {
  const { text: mergeBase } = await git(root, ["merge-base", commitId(base), commitId(head)], { accept: [1] });
  if (!mergeBase)
    throw new ProblemError({
      cause: "The base and the head share no history.",
      remedy: "Name another `--base`, or in a shallow clone run `git fetch --unshallow`.",
    });
  return { mergeBase, changedFiles: await filesChanged(root, mergeBase, head) };
}

/** Git's failure in a person's checkout as a sentence. Any other error is left as it is. */
export const asDamage = (error: unknown): unknown =>
  error instanceof GitError
    ? new ProblemError({
        cause: `This checkout lacks something that is needed, or is damaged (${error.message.split("\n")[0]}).`,
        remedy: "`git fsck` names what is missing. Fetch it with `git fetch --refetch`, or clone the repository again.",
      })
    : error;

export const isShallow = async ({ root }: LocalCheckout): Promise<boolean> =>
  (await git(root, ["rev-parse", "--is-shallow-repository"])).text === "true";

/** In the form of `git ls-remote --tags`. */
export const listTags = async ({ root }: LocalCheckout): Promise<string> =>
  (await git(root, ["show-ref", "--tags", "--dereference"], { accept: [1] })).text.replaceAll(" ", "\t");

/** A fork's `upstream` is where its pull requests are. */
export async function remoteUrl({ root }: LocalCheckout): Promise<string | undefined> {
  for (const remote of ["upstream", "origin"]) {
    const { text } = await git(root, ["config", `remote.${remote}.url`], { accept: [1] });
    if (text) return text;
  }
  return undefined;
}
