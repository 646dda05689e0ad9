import { isRefusal, reasonOf, unlessMissing, unlessStatus } from "./errors.ts";
import { listAll, type RepoApi } from "./repo.ts";

const short = (ref: string) => ref.replace(/^refs\//, "");

/** Asks for the ref, since the branch route answers for a renamed branch's old name too. */
export const branchTip = async ({ octokit, at }: RepoApi, branch: string): Promise<string | undefined> =>
  (await unlessMissing(octokit.rest.git.getRef({ ...at, ref: `heads/${branch}` })))?.data.object.sha;

/** Tags can name tags. */
const MAX_TAG_DEPTH = 5;

/** `object` is an annotated tag's own id. Undefined when there is no such tag, or it leads to no commit. */
export async function readTag(
  { octokit, at }: RepoApi,
  tag: string,
): Promise<{ object: string; commit: string } | undefined> {
  const named = (await unlessMissing(octokit.rest.git.getRef({ ...at, ref: `tags/${tag}` })))?.data.object;
  let target = named;
  for (let depth = 0; target?.type === "tag" && depth < MAX_TAG_DEPTH; depth++)
    target = (await octokit.rest.git.getTag({ ...at, tag_sha: target.sha })).data.object;
  return named && target?.type === "commit" ? { object: named.sha, commit: target.sha } : undefined;
}

export const protectedTips = async ({ octokit, at }: RepoApi): Promise<string[]> =>
  (await listAll(octokit.rest.repos.listBranches, { ...at, protected: true })).map(({ commit }) => commit.sha);

export const refsUnder = async ({ octokit, at }: RepoApi, prefix: string): Promise<string[]> =>
  (await octokit.rest.git.listMatchingRefs({ ...at, ref: short(prefix) })).data
    .map(({ ref }) => ref)
    .filter((ref) => ref.startsWith(prefix));

/** Does nothing when the ref exists already, or a rule forbids it. */
export async function createRef({ octokit, at }: RepoApi, ref: string, sha: string): Promise<void> {
  await unlessStatus([403, 422], octokit.rest.git.createRef({ ...at, ref, sha }));
}

/** Does nothing when the ref is gone already, or a rule protects it. */
export async function deleteRef({ octokit, at }: RepoApi, ref: string): Promise<void> {
  await unlessStatus([403, 404, 409, 422], octokit.rest.git.deleteRef({ ...at, ref: short(ref) }));
}

type FastForward = { outcome: "landed" | "moved" } | { outcome: "refused"; reason: string };

/** Throws if the response is lost: only a fresh read can tell what happened. */
export async function fastForward({ octokit, at }: RepoApi, branch: string, sha: string): Promise<FastForward> {
  try {
    await octokit.rest.git.updateRef({ ...at, ref: `heads/${branch}`, sha, force: false });
    return { outcome: "landed" };
  } catch (error) {
    if (!isRefusal(error)) throw error;
    const reason = reasonOf(error);
    return /fast.forward/i.test(reason) ? { outcome: "moved" } : { outcome: "refused", reason };
  }
}
