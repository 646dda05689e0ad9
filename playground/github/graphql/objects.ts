// Repositories, their threads and their posts, as GraphQL shows them.
import { ApiError, unsupported } from "../errors.ts";
import type { PostNode } from "../hub.ts";
import {
  branchTip,
  type Issue,
  isPull,
  nodeId,
  type Post,
  type Pull,
  type Reaction,
  type Repo,
  type Review,
  type ReviewComment,
} from "../model.ts";
import { READ_ISSUES } from "../posts.ts";
import { type Call, isHidden } from "../route.ts";
import { canSee, demand, type Need, need } from "../rules/access.ts";
import { guardsOn } from "../rules/protection.ts";
import { reviewDecision, threadsOf } from "../rules/reviews.ts";
import { actorObject, connection, type Slice, timelineItems } from "../timeline.ts";
import { commitObject } from "./commits.ts";

export const CONTENTS: Record<string, string> = {
  THUMBS_UP: "+1",
  THUMBS_DOWN: "-1",
  LAUGH: "laugh",
  HOORAY: "hooray",
  CONFUSED: "confused",
  HEART: "heart",
  ROCKET: "rocket",
  EYES: "eyes",
};
export function lookUp(call: Call, id: string, needed: Need): PostNode {
  const { hub, actor } = call;
  const node = hub.nodes.get(id);
  if (!node || !canSee(actor, node.issue.repo) || isHidden(call, node.issue))
    throw new ApiError(404, `Could not resolve to a node with the global id of '${id}'`);
  demand(actor, node.issue.repo, needed);
  return node;
}

export const reactionObject = ({ id, user, content, createdAt }: Reaction) => ({
  id: nodeId("REA", id),
  databaseId: id,
  content: Object.keys(CONTENTS).find((name) => CONTENTS[name] === content),
  user: { login: user.login },
  createdAt,
});

/** `refUpdateRule` shows classic protection only, never a ruleset. */
function refObject(repo: Repo, name: string) {
  const oid = branchTip(repo, name);
  const guard = repo.protections.get(name);
  const rule = guard && {
    pattern: name,
    allowsDeletions: guard.allowDeletion,
    allowsForcePushes: guard.allowForce,
    requiredApprovingReviewCount: guard.reviews?.count ?? null,
    requiredStatusCheckContexts: guard.checks?.required.map(({ context }) => context) ?? [],
    requiresCodeOwnerReviews: guard.reviews?.codeOwners ?? false,
    requiresConversationResolution: guard.threads,
    requiresLinearHistory: guard.linear,
    requiresSignatures: guard.signatures,
  };
  return oid ? { name, target: { __typename: "Commit", oid }, refUpdateRule: rule ?? null } : null;
}

export const threadObject = ({ id, resolved = false }: ReviewComment) => ({
  id: nodeId("PRRT", id),
  isResolved: resolved,
});

const stateOf = ({ pull, closedAt }: Issue) => (pull?.merged ? "MERGED" : closedAt ? "CLOSED" : "OPEN");

const postsOf = (call: Call, prefix: string, posts: Post[]) => (slice: Slice) =>
  pageOf(posts, slice, ({ id }) => nodeObject(call, nodeId(prefix, id)));

const reviewFields = (call: Call, { pull }: Pull, { id, state, commitId, createdAt }: Review) => ({
  state,
  submittedAt: createdAt,
  commit: { oid: commitId },
  comments: postsOf(
    call,
    "PRRC",
    pull.reviewComments.filter(({ reviewId }) => reviewId === id),
  ),
});

const inlineFields = ({ commitId, inReplyTo }: ReviewComment) => ({
  originalCommit: { oid: commitId },
  replyTo: inReplyTo ? { id: nodeId("PRRC", inReplyTo) } : null,
});

const pullFields = (call: Call, pr: Pull) => ({
  fullDatabaseId: String(pr.pull.id),
  maintainerCanModify: pr.pull.maintainerCanModify && !pr.closedAt,
  mergeCommit: pr.pull.merged ? { oid: pr.pull.merged.sha } : null,
  stack: pr.pull.stack ? { id: nodeId("PRS", pr.pull.stack.id) } : null,
  isCrossRepository: pr.pull.headRepo !== pr.repo,
  headRepository: () => (canSee(call.actor, pr.pull.headRepo) ? repoObject(call, pr.pull.headRepo) : null),
  headRepositoryOwner: actorObject(pr.pull.headRepo.owner),
  reviews: postsOf(call, "PRR", pr.pull.reviews),
  reviewRequests: (slice: Slice) =>
    pageOf(
      [
        ...pr.pull.requestedReviewers.map(actorObject),
        ...pr.pull.requestedTeams.map(({ slug }) => ({ __typename: "Team", slug })),
      ],
      slice,
      (requestedReviewer) => ({ requestedReviewer }),
    ),
  commits: (slice: Slice) =>
    pageOf(pr.pull.commits.slice(0, 250), slice, ({ sha }) => ({ commit: commitObject(call, pr.repo, sha) })),
  headRefOid: pr.pull.headSha,
  headRefName: pr.pull.headRef,
  baseRefName: pr.pull.baseRef,
  baseRef: () => refObject(pr.repo, pr.pull.baseRef),
  reviewDecision: () => reviewDecision(pr, guardsOn(pr.repo, pr.pull.baseRef)),
  reviewThreads: (slice: Slice) => connection(threadsOf(pr).map(threadObject), slice),
  timelineItems: (args: Parameters<typeof timelineItems>[1]) => timelineItems(pr, args),
});

const threadFields = (call: Call, issue: Issue) => ({
  title: issue.title,
  state: stateOf(issue),
  closedAt: issue.closedAt,
  labels: (slice: Slice) => connection(issue.labels, slice),
  assignees: (slice: Slice) => pageOf(issue.assignees, slice, actorObject),
  comments: postsOf(call, "IC", issue.comments),
});

/** The fields of a pull request itself, or of one of its reviews or inline comments. */
function partFields(call: Call, pr: Pull, post: Post) {
  if (post === pr) return pullFields(call, pr);
  const review = pr.pull.reviews.find((each) => each === post);
  const inline = pr.pull.reviewComments.find((each) => each === post);
  return review ? reviewFields(call, pr, review) : inline && inlineFields(inline);
}

export function nodeObject(call: Call, id: string): Record<string, unknown> {
  const { type, issue, post } = lookUp(call, id, READ_ISSUES);
  const reactionsOf = (name?: string) => post.reactions.filter(({ content }) => !name || content === CONTENTS[name]);
  const viewerHasReacted = (name?: string) => reactionsOf(name).some(({ user }) => user === call.actor.user);
  return {
    __typename: type,
    id,
    body: post.body ?? "",
    author: actorObject(post.user),
    createdAt: post.createdAt,
    updatedAt: post.updatedAt,
    lastEditedAt: post.lastEditedAt,
    number: issue.number,
    isDraft: issue.pull?.draft,
    fullDatabaseId: String(post.id),
    ...(post === issue && threadFields(call, issue)),
    ...(isPull(issue) && partFields(call, issue, post)),
    reactions: ({ content, first, last }: { content?: string; first?: number; last?: number }) => ({
      totalCount: reactionsOf(content).length,
      viewerHasReacted: viewerHasReacted(content),
      nodes: reactionsOf(content)
        .slice(last ? -last : 0, first)
        .map(reactionObject),
    }),
    reactionGroups: Object.keys(CONTENTS).map((content) => ({
      content,
      viewerHasReacted: viewerHasReacted(content),
      reactors: { totalCount: reactionsOf(content).length },
    })),
  };
}

/** A connection whose objects are made for the page alone. */
function pageOf<T>(items: T[], slice: Slice, objectOf: (item: T) => unknown) {
  const page = connection(items, slice);
  return { ...page, nodes: page.nodes.map(objectOf) };
}

interface Listing extends Slice {
  states?: string[];
  headRefName?: string;
  baseRefName?: string;
  orderBy?: { field: string; direction: string };
}

function listThreads(call: Call, threads: Issue[], { states, headRefName, baseRefName, orderBy, ...slice }: Listing) {
  const { field = "CREATED_AT", direction = "ASC" } = orderBy ?? {};
  if (field === "COMMENTS") throw unsupported("an order by comments");
  const time = field === "UPDATED_AT" ? "updatedAt" : "createdAt";
  const ascending = threads
    .filter((thread) => !isHidden(call, thread) && (states?.includes(stateOf(thread)) ?? true))
    .filter(({ pull }) => (headRefName ?? pull?.headRef) === pull?.headRef)
    .filter(({ pull }) => (baseRefName ?? pull?.baseRef) === pull?.baseRef)
    .sort((a, b) => (a[time] === b[time] ? a.id - b.id : a[time] < b[time] ? -1 : 1));
  return pageOf(direction === "ASC" ? ascending : ascending.reverse(), slice, (thread) =>
    nodeObject(call, nodeId(thread.pull ? "PR" : "I", thread.id)),
  );
}

function repoObject(call: Call, repo: Repo) {
  const { settings } = repo;
  const allowed = <T>(permission: string, value: () => T) => {
    demand(call.actor, repo, need("read", permission));
    return value();
  };
  return {
    databaseId: repo.id,
    name: repo.name,
    nameWithOwner: repo.fullName,
    owner: actorObject(repo.owner),
    isPrivate: settings.private,
    isFork: repo.parent !== undefined,
    pushedAt: repo.pushedAt,
    mergeCommitAllowed: settings.allow_merge_commit,
    squashMergeAllowed: settings.allow_squash_merge,
    rebaseMergeAllowed: settings.allow_rebase_merge,
    defaultBranchRef: () => allowed("contents:read", () => refObject(repo, settings.default_branch)),
    ref: ({ qualifiedName }: { qualifiedName: string }) =>
      allowed("contents:read", () => refObject(repo, qualifiedName.replace(/^refs\/heads\//, ""))),
    object: ({ oid }: { oid: string }) =>
      allowed("contents:read", async () => ((await repo.git.findCommit(oid)) ? commitObject(call, repo, oid) : null)),
    pullRequest({ number }: { number: number }) {
      const issue = repo.issues[number - 1];
      if (!issue?.pull) throw new ApiError(404, `Could not resolve to a PullRequest with the number of ${number}.`);
      return nodeObject(call, nodeId("PR", issue.id));
    },
    pullRequests: (listing: Listing) =>
      allowed("pull_requests:read", () => listThreads(call, repo.issues.filter(isPull), listing)),
    issues: (listing: Listing) =>
      allowed("issues:read", () =>
        listThreads(
          call,
          repo.issues.filter(({ pull }) => !pull),
          listing,
        ),
      ),
  };
}

export function repositoryObject(call: Call, owner: string, name: string) {
  const repo = call.hub.repo(owner, name);
  if (!repo || !canSee(call.actor, repo))
    throw new ApiError(404, `Could not resolve to a Repository with the name '${owner}/${name}'.`);
  return repoObject(call, repo);
}
