// What `doctor --live` asks of GitHub beyond the calls that the server makes, or in more detail.
import type { MergeMethod } from "../config/merge.ts";
import { secondsOf } from "../policy/facts.ts";
import { isGitHubError, isRefusal, reasonOf } from "./errors.ts";
import { type RepoApi, secondsIfAny } from "./repo.ts";

export async function describeRepository({ octokit, at }: RepoApi) {
  const { data, headers } = await octokit.rest.repos.get(at);
  const method: MergeMethod =
    data.allow_squash_merge !== false ? "squash" : data.allow_rebase_merge ? "rebase" : "merge";
  return {
    id: Number(data.id),
    fullName: data.full_name,
    defaultBranch: data.default_branch,
    isArchived: data.archived,
    /** One that it allows. The merge queue uses GitHub's merge route only to squash and to rebase. */
    method,
    serverVersion: /\d+(\.\d+)+/.exec(String(headers["x-github-enterprise-version"]))?.[0],
  };
}

/** Unlike `createRef`, throws when GitHub refuses. */
export async function addRef({ octokit, at }: RepoApi, ref: string, sha: string): Promise<void> {
  await octokit.rest.git.createRef({ ...at, ref, sha });
}

export async function changePull(
  { octokit, at }: RepoApi,
  pull_number: number,
  change: { base: string } | { state: "closed" },
): Promise<void> {
  await octokit.rest.pulls.update({ ...at, pull_number, ...change });
}

const commentFrom = (data: { id: number | bigint; node_id: string; created_at: string; updated_at: string }) => ({
  id: Number(data.id),
  nodeId: data.node_id,
  createdAt: secondsOf(data.created_at),
  updatedAt: secondsOf(data.updated_at),
});

export const addComment = async ({ octokit, at }: RepoApi, issue_number: number, body: string) =>
  commentFrom((await octokit.rest.issues.createComment({ ...at, issue_number, body })).data);

export const editComment = async ({ octokit, at }: RepoApi, comment_id: number, body: string) =>
  commentFrom((await octokit.rest.issues.updateComment({ ...at, comment_id, body })).data);

type Headers = Record<string, string | number | undefined>;

/** A 304 has no `data`. */
async function conditionally<Data>(
  etag: string | undefined,
  read: (headers: Headers) => Promise<{ headers: Headers; data: Data }>,
) {
  const { headers, data } = await read(etag ? { "if-none-match": etag } : {}).catch((error: unknown) => {
    if (!isGitHubError(error, 304)) throw error;
    return { headers: error.response?.headers ?? {}, data: undefined };
  });
  return {
    data,
    etag: headers.etag?.toString(),
    date: secondsIfAny(headers.date?.toString()),
    /** Zero where GitHub counts no calls. */
    quotaUsed: Number(headers["x-ratelimit-used"] ?? 0),
  };
}

export const readBranchIfChanged = ({ octokit, at }: RepoApi, branch: string, etag?: string) =>
  conditionally(etag, (headers) => octokit.rest.git.getRef({ ...at, ref: `heads/${branch}`, headers }));

export const readCommentsIfChanged = ({ octokit, at }: RepoApi, issue_number: number, etag?: string) =>
  conditionally(etag, (headers) => octokit.rest.issues.listComments({ ...at, issue_number, headers }));

type Attempt<Data> = { data: Data } | { status: number; reason: string };

const attempt = <Data>(request: Promise<{ data: Data }>): Promise<Attempt<Data>> =>
  request.then(
    ({ data }) => ({ data }),
    (error: unknown) => {
      if (!isRefusal(error)) throw error;
      return { status: error.status, reason: reasonOf(error) };
    },
  );

/** Unlike `mergePull`, gives a refusal's status. */
export const attemptMerge = ({ octokit, at }: RepoApi, pull_number: number, sha: string, merge_method: MergeMethod) =>
  attempt(octokit.rest.pulls.merge({ ...at, pull_number, sha, merge_method }));

/** The ids of the check runs of that name that GitHub takes to be the latest. */
export async function latestCheckIds({ octokit, at }: RepoApi, ref: string, check_name: string): Promise<number[]> {
  const { data } = await octokit.rest.checks.listForRef({ ...at, ref, check_name, filter: "latest" });
  return data.check_runs.map(({ id }) => Number(id));
}

/** Asks another App's check suite on the commit to run again. Undefined when there is none. */
export async function attemptForeignRerun({ octokit, at, app }: RepoApi, ref: string) {
  const { data } = await octokit.rest.checks.listSuitesForRef({ ...at, ref });
  const suite = data.check_suites.find((each) => each.app && each.app.id !== app.id);
  return suite && attempt(octokit.rest.checks.rerequestSuite({ ...at, check_suite_id: Number(suite.id) }));
}
