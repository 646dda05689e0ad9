import { ApiError, invalid } from "./errors.ts";
import type { Hub, PostNode } from "./hub.ts";
import { recordEvent } from "./issue-events.ts";
import { type Account, type Issue, isPull, nodeId, type Post, type Reaction, type Repo, timestamp } from "./model.ts";
import type { RepoCall } from "./route.ts";
import { demand, type Need, need } from "./rules/access.ts";
import { startOnPull } from "./runner.ts";
import { issueView } from "./views/issues.ts";
import { pullView } from "./views/pulls.ts";

const PREFIXES = {
  Issue: "I",
  PullRequest: "PR",
  IssueComment: "IC",
  PullRequestReview: "PRR",
  PullRequestReviewComment: "PRRC",
};

function checkLength(body: string | null): void {
  if (body && body.length > 65_536 && [...body].length > 65_536)
    throw invalid("IssueComment", "body", "Body is too long (maximum is 65536 characters)", "unprocessable");
}

export function newPost(hub: Hub, user: Account, body: string | null): Post {
  checkLength(body);
  const now = timestamp();
  return { id: hub.nextId(), user, body, createdAt: now, updatedAt: now, lastEditedAt: null, reactions: [] };
}

/** The spread is last, since Node 20 gives each object that begins with one a class of its own, which slows every scan. */
export const newIssue = (hub: Hub, repo: Repo, user: Account, title: string, body: string | null): Issue => ({
  repo,
  number: repo.issues.length + 1,
  title,
  closedAt: null,
  labels: [],
  assignees: [],
  comments: [],
  events: [],
  ...newPost(hub, user, body || null),
});

export function fileIssue(hub: Hub, issue: Issue): void {
  issue.repo.issues.push(issue);
  issue.repo.openIssues++;
  publishPost(hub, isPull(issue) ? "PullRequest" : "Issue", issue, issue);
}

/** Makes a post known to GraphQL, and counts it as activity on its issue. */
export function publishPost(hub: Hub, type: PostNode["type"], issue: Issue, post: Post): void {
  hub.nodes.set(nodeId(PREFIXES[type], post.id), { type, issue, post });
  issue.updatedAt = timestamp();
}

export function removePost(hub: Hub, type: PostNode["type"], posts: Post[], post: Post): void {
  hub.nodes.delete(nodeId(PREFIXES[type], post.id));
  posts.splice(posts.indexOf(post), 1);
}

/** Returns the webhook's `changes`, or nothing when the text is the same. */
export function editPost(post: Post, body: string | null): { body: { from: string } } | undefined {
  checkLength(body);
  const from = post.body ?? "";
  if (from === (body ?? "")) return undefined;
  const now = timestamp();
  Object.assign(post, { body, updatedAt: now, lastEditedAt: now });
  return { body: { from } };
}

export function react(hub: Hub, post: Post, user: Account, content: string): { reaction: Reaction; isNew: boolean } {
  const known = post.reactions.find((reaction) => reaction.user === user && reaction.content === content);
  const reaction = known ?? { id: hub.nextId(), user, content, createdAt: timestamp() };
  if (!known) post.reactions.push(reaction);
  return { reaction, isNew: !known };
}

export const READ_ISSUES = need("read", "issues:read", "pull_requests:read");
export const writeIssues = (role: Need["role"]): Need => need(role, "issues:write", "pull_requests:write");

export function demandAuthorOr({ actor, repo }: RepoCall, post: Post, role: Need["role"]): void {
  if (actor.user !== post.user) demand(actor, repo, writeIssues(role));
}

export function nonBlank(body: string): string {
  if (body.trim() === "") throw new ApiError(422, "Body cannot be blank");
  return body;
}

/** Records a change to an issue or pull request, and sends whichever event fits it. */
export function announce(hub: Hub, issue: Issue, action: string, sender: Account, extra: object = {}): void {
  issue.updatedAt = timestamp();
  recordEvent(hub, issue, action, sender, extra);
  if (isPull(issue)) startOnPull(hub, issue, action);
  if (isPull(issue))
    hub.emit(issue.repo, "pull_request", sender, () => ({
      action,
      number: issue.number,
      pull_request: pullView(issue),
      ...extra,
    }));
  else hub.emit(issue.repo, "issues", sender, () => ({ action, issue: issueView(issue), ...extra }));
}
