import type { Pull, Repo, Review, ReviewComment } from "../model.ts";
import { teamView, userView } from "./accounts.ts";
import { lineCounts } from "./commits.ts";
import { issueUrl, pageUrl, postView, reactionCounts, threadView } from "./issues.ts";
import { repoView } from "./repos.ts";

export interface Mergeability {
  /** The test merge; null on a conflict. */
  sha: string | null;
  state: string;
}

export const pullUrl = ({ repo, number }: Pull): string => `${repo.url}/pulls/${number}`;

const links = (targets: Record<string, string>) =>
  Object.fromEntries(Object.entries(targets).map(([name, href]) => [name, { href }]));

const side = (repo: Repo, ref: string, sha: string) => ({
  label: `${repo.owner.login}:${ref}`,
  ref,
  sha,
  user: userView(repo.owner),
  repo: repo.deleted ? null : repoView(repo),
});

function stackPlace(pr: Pull) {
  if (!pr.pull.stack) return undefined;
  const { id, number, baseRef, baseSha, pulls } = pr.pull.stack;
  return { id, number, base: { ref: baseRef, sha: baseSha }, size: pulls.length, position: pulls.indexOf(pr) + 1 };
}

export function simplePullView(pr: Pull) {
  const { repo, pull } = pr;
  const url = pullUrl(pr);
  const related = {
    html: pageUrl(pr),
    issue: issueUrl(pr),
    comments: `${issueUrl(pr)}/comments`,
    commits: `${url}/commits`,
    review_comments: `${url}/comments`,
    review_comment: `${repo.url}/pulls/comments{/number}`,
    statuses: `${repo.url}/statuses/${pull.headSha}`,
  };
  return {
    ...threadView(pr),
    id: pull.id,
    url,
    ...Object.fromEntries(Object.entries(related).map(([name, href]) => [`${name}_url`, href])),
    diff_url: `${pageUrl(pr)}.diff`,
    patch_url: `${pageUrl(pr)}.patch`,
    _links: links({ self: url, ...related }),
    draft: pull.draft,
    head: side(pull.headRepo, pull.headRef, pull.headSha),
    base: side(repo, pull.baseRef, pull.baseSha),
    merged_at: pull.merged ? pr.closedAt : null,
    merge_commit_sha: pull.merged?.sha ?? null,
    auto_merge: null,
    stack: stackPlace(pr),
    requested_reviewers: pull.requestedReviewers.map(userView),
    requested_teams: pull.requestedTeams.map(teamView),
  };
}

/** Without `merge`, as in webhooks, mergeability reads as not yet computed. */
export const pullView = (pr: Pull, merge?: Mergeability) => ({
  ...simplePullView(pr),
  ...lineCounts(pr.pull.files),
  merged: pr.pull.merged !== undefined,
  merged_by: pr.pull.merged ? userView(pr.pull.merged.by) : null,
  merge_commit_sha: pr.pull.merged?.sha ?? merge?.sha ?? null,
  mergeable: merge ? merge.sha !== null : null,
  mergeable_state: merge?.state ?? "unknown",
  maintainer_can_modify: pr.pull.maintainerCanModify && !pr.closedAt,
  comments: pr.comments.length,
  review_comments: pr.pull.reviewComments.length,
  commits: pr.pull.commits.length,
  changed_files: pr.pull.files.length,
});

export function reviewView(pr: Pull, review: Review) {
  const { created_at, updated_at: _, ...post } = postView(pr.repo, "PRR", review);
  const html = `${pageUrl(pr)}#pullrequestreview-${review.id}`;
  return {
    ...post,
    body: review.body ?? "",
    state: review.state,
    commit_id: review.commitId,
    submitted_at: created_at,
    html_url: html,
    pull_request_url: pullUrl(pr),
    _links: links({ html, pull_request: pullUrl(pr) }),
  };
}

export function reviewCommentView(pr: Pull, comment: ReviewComment) {
  const url = `${pr.repo.url}/pulls/comments/${comment.id}`;
  const html = `${pageUrl(pr)}#discussion_r${comment.id}`;
  return {
    ...postView(pr.repo, "PRRC", comment),
    pull_request_review_id: comment.reviewId,
    in_reply_to_id: comment.inReplyTo,
    path: comment.path,
    diff_hunk: pr.pull.files.find((file) => file.filename === comment.path)?.patch ?? "",
    commit_id: comment.commitId,
    original_commit_id: comment.commitId,
    line: comment.line,
    original_line: comment.line,
    position: comment.line,
    original_position: comment.line,
    side: "RIGHT",
    start_line: null,
    original_start_line: null,
    start_side: null,
    url,
    html_url: html,
    pull_request_url: pullUrl(pr),
    reactions: reactionCounts(url, comment),
    _links: links({ self: url, html, pull_request: pullUrl(pr) }),
  };
}
