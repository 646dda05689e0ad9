import {
  type Account,
  type Issue,
  type Label,
  type Milestone,
  nodeId,
  type Post,
  type Reaction,
  type Repo,
} from "../model.ts";
import { grantedRole } from "../rules/access.ts";
import { urls, userView, viaApp } from "./accounts.ts";

export const REACTIONS = ["+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"] as const;

export const issueUrl = ({ repo, number }: Issue): string => `${repo.url}/issues/${number}`;
export const pageUrl = ({ repo, number, pull }: Issue): string =>
  `${repo.htmlUrl}/${pull ? "pull" : "issues"}/${number}`;

export const association = (repo: Repo, user: Account): string =>
  repo.owner === user ? "OWNER" : grantedRole(repo, user) === "none" ? "NONE" : "COLLABORATOR";

export const labelView = (repo: Repo, label: Label) => ({
  ...label,
  node_id: nodeId("LA", label.id),
  url: `${repo.url}/labels/${encodeURIComponent(label.name)}`,
  default: false,
  archived_at: null,
  archived_by: null,
});

export function milestoneView(repo: Repo, milestone: Milestone) {
  const { id, number, title, state, creator, createdAt } = milestone;
  const issues = repo.issues.filter((issue) => issue.milestone === milestone);
  const url = `${repo.url}/milestones/${number}`;
  return {
    ...{ id, number, title, state, url, description: null, due_on: null },
    node_id: nodeId("MI", id),
    html_url: `${repo.htmlUrl}/milestone/${number}`,
    labels_url: `${url}/labels`,
    creator: userView(creator),
    open_issues: issues.filter(({ closedAt }) => !closedAt).length,
    closed_issues: issues.filter(({ closedAt }) => closedAt).length,
    created_at: createdAt,
    updated_at: createdAt,
    closed_at: state === "closed" ? createdAt : null,
  };
}

export const reactionView = ({ id, user, content, createdAt }: Reaction) => ({
  id,
  node_id: nodeId("REA", id),
  user: userView(user),
  content,
  created_at: createdAt,
});

export const reactionCounts = (url: string, { reactions }: Post) => ({
  url: `${url}/reactions`,
  total_count: reactions.length,
  ...Object.fromEntries(REACTIONS.map((name) => [name, reactions.filter(({ content }) => content === name).length])),
});

export const postView = (repo: Repo, prefix: string, post: Post) => ({
  id: post.id,
  node_id: nodeId(prefix, post.id),
  user: userView(post.user),
  body: post.body,
  author_association: association(repo, post.user),
  created_at: post.createdAt,
  updated_at: post.updatedAt,
});

/** What an issue and a pull request have in common. */
export const threadView = (issue: Issue) => ({
  ...postView(issue.repo, issue.pull ? "PR" : "I", issue),
  number: issue.number,
  title: issue.title,
  state: issue.closedAt ? "closed" : "open",
  closed_at: issue.closedAt,
  locked: false,
  active_lock_reason: null,
  milestone: issue.milestone ? milestoneView(issue.repo, issue.milestone) : null,
  labels: issue.labels.map((label) => labelView(issue.repo, label)),
  assignee: issue.assignees[0] ? userView(issue.assignees[0]) : null,
  assignees: issue.assignees.map(userView),
  html_url: pageUrl(issue),
  comments_url: `${issueUrl(issue)}/comments`,
});

export const issueView = (issue: Issue) => ({
  ...threadView(issue),
  state_reason: issue.stateReason ?? null,
  url: issueUrl(issue),
  repository_url: issue.repo.url,
  ...urls(issueUrl(issue), { labels: "labels{/name}", events: "events", timeline: "timeline" }),
  comments: issue.comments.length,
  reactions: reactionCounts(issueUrl(issue), issue),
  performed_via_github_app: viaApp(issue.user),
  ...(issue.pull && {
    draft: issue.pull.draft,
    pull_request: {
      url: `${issue.repo.url}/pulls/${issue.number}`,
      html_url: pageUrl(issue),
      diff_url: `${pageUrl(issue)}.diff`,
      patch_url: `${pageUrl(issue)}.patch`,
      merged_at: issue.pull.merged ? issue.closedAt : null,
    },
  }),
});

export function commentView(issue: Issue, comment: Post) {
  const url = `${issue.repo.url}/issues/comments/${comment.id}`;
  return {
    ...postView(issue.repo, "IC", comment),
    url,
    html_url: `${pageUrl(issue)}#issuecomment-${comment.id}`,
    issue_url: issueUrl(issue),
    reactions: reactionCounts(url, comment),
    performed_via_github_app: viaApp(comment.user),
  };
}
