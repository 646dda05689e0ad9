import type { Octokit } from "@octokit/rest";
import type { MergeMethod } from "../config/merge.ts";
import type { RepoRef } from "../lib/pull-ref.ts";
import {
  type CommitText,
  defused,
  hasSkipMarker,
  mergeText,
  type SquashedCommit,
  squashText,
  type Worded,
} from "../policy/commit-messages.ts";
import { type Pull, secondsOf } from "../policy/facts.ts";
import { isRefusal, reasonOf, unlessMissing } from "./errors.ts";
import { allPages, listPullCommits, type RepoApi, secondsIfAny } from "./repo.ts";

/** Undefined when the pull request, its repository or the App's access to it is gone. */
export async function readPull({ octokit, at }: RepoApi, number: number): Promise<Pull | undefined> {
  const response = await unlessMissing(octokit.rest.pulls.get({ ...at, pull_number: number }));
  if (!response) return undefined;
  const { data, headers } = response;
  if (!headers.date) throw new Error("GitHub's answer has no Date header, which consent depends on");
  const { head, base } = data;
  return {
    number,
    id: data.id,
    nodeId: data.node_id,
    title: data.title,
    body: data.body ?? "",
    author: data.user?.login ?? "ghost",
    authorIsBot: data.user?.type === "Bot",
    state: data.merged ? "merged" : data.state,
    draft: data.draft ?? false,
    labels: data.labels.map(({ name }) => name),
    assignees: data.assignees?.map(({ login }) => login) ?? [],
    requestedReviewers: data.requested_reviewers?.map(({ login }) => login) ?? [],
    requestedTeams: data.requested_teams?.map(({ slug }) => `${data.base.repo.owner.login}/${slug}`) ?? [],
    commitCount: data.commits,
    mergeCommit: (data.merged && data.merge_commit_sha) || undefined,
    head: head.sha,
    headBranch: head.ref,
    headRepo: head.repo
      ? { fullName: head.repo.full_name, isFork: head.repo.fork, pushedAt: secondsIfAny(head.repo.pushed_at) }
      : undefined,
    fromAnotherRepo: head.repo?.id !== base.repo.id,
    isStacked: "stack" in data && Boolean(data.stack),
    maintainerCanModify: data.maintainer_can_modify,
    baseBranch: base.ref,
    baseRepo: {
      id: base.repo.id,
      owner: base.repo.owner.login,
      name: base.repo.name,
      defaultBranch: base.repo.default_branch,
      isPublic: !base.repo.private,
    },
    pushedAt: secondsIfAny(base.repo.pushed_at),
    createdAt: secondsOf(data.created_at),
    updatedAt: secondsOf(data.updated_at),
    closedAt: secondsIfAny(data.closed_at),
    readAt: secondsOf(headers.date),
  };
}

export async function openPullNumbers(octokit: Octokit, { owner, repo }: RepoRef): Promise<number[]> {
  const pulls = await unlessMissing(
    allPages(async (page) =>
      (await octokit.rest.pulls.list({ owner, repo, state: "open", ...page })).data.map(({ number }) => number),
    ),
  );
  return pulls ?? [];
}

type MergeResult = { outcome: "merged"; commit: string } | { outcome: "refused"; reason: string };

/** Merges exactly that head. Throws if the response is lost: only a fresh read can tell what happened. */
export async function mergePull(
  { octokit, at }: RepoApi,
  pull: Pick<Pull, "number" | "head">,
  method: MergeMethod,
  message: CommitText | undefined,
): Promise<MergeResult> {
  try {
    const { data } = await octokit.rest.pulls.merge({
      ...at,
      pull_number: pull.number,
      sha: pull.head,
      merge_method: method,
      ...(message && { commit_title: message.title, commit_message: message.body }),
    });
    return { outcome: "merged", commit: data.sha };
  } catch (error) {
    if (!isRefusal(error)) throw error;
    return { outcome: "refused", reason: reasonOf(error) };
  }
}

/** What to give the merge route in place of a default message that might turn CI off. A rebase takes none. */
export async function safeMessage(api: RepoApi, pull: Worded, method: MergeMethod): Promise<CommitText | undefined> {
  if (method === "rebase") return undefined;
  const commits = method === "squash" ? await readCommits(api, pull.number) : [];
  const texts = [pull.title, pull.body, ...commits.flatMap(({ message, author = "" }) => [message, author])];
  if (!texts.some(hasSkipMarker)) return undefined;
  const { data } = await api.octokit.rest.repos.get(api.at);
  return defused(
    method === "squash"
      ? squashText(pull, commits, { title: data.squash_merge_commit_title, body: data.squash_merge_commit_message })
      : mergeText(pull, { title: data.merge_commit_title, body: data.merge_commit_message }),
  );
}

const readCommits = async (api: RepoApi, number: number): Promise<SquashedCommit[]> =>
  (await listPullCommits(api, number)).map(({ commit, author }) => ({
    message: commit.message,
    author: commit.author?.email ? `${commit.author.name} <${commit.author.email}>` : undefined,
    login: author?.login,
  }));

/** Logins by commit, for the commits whose author's address belongs to an account. */
export const readCommitAuthors = async (api: RepoApi, number: number): Promise<Map<string, string | undefined>> =>
  new Map((await listPullCommits(api, number)).map(({ sha, author }) => [sha, author?.login]));
