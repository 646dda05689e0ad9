// A pull request, its thread, its timeline and its head's checks in one query, where REST takes up to ten calls.

import type { Proposal } from "../policy/checks/other-bases.ts";
import { type Pull, secondsOf } from "../policy/facts.ts";
import type { TimelineEvent } from "../policy/heads.ts";
import type { ListedChecks } from "./checks.ts";
import { CHECKS_FRAGMENT, listedChecks, type QueriedCommit } from "./checks-query.ts";
import { ACTOR, type Actor, type Connection, isWhole, LATEST_FIRST, pageOf, tryQuery, userFrom } from "./graphql.ts";
import { PAGE_SIZE, type RepoApi, secondsIfAny } from "./repo.ts";
import type { AllowedMethods } from "./repository.ts";
import type { ListedThread } from "./thread.ts";
import { TIMELINE_FRAGMENT, type TimelineItems, timelineFrom } from "./timeline.ts";

const POST = `id fullDatabaseId author ${ACTOR} body createdAt`;
const PROPOSAL = "number headRefOid baseRefName createdAt closedAt headRepositoryOwner { login }";
const INLINE = `comments(first: 50) ${pageOf(`${POST} originalCommit { oid } replyTo { id }`)}`;

/** Its pages are sized so that it costs one point. */
const queryWith = (stack: string) => `query(
  $owner: String!, $repo: String!, $number: Int!, $app: Int!, $branch: String!, $withOthers: Boolean!
) { repository(owner: $owner, name: $repo) {
  databaseId name owner { login } isPrivate pushedAt defaultBranchRef { name }
  merge: mergeCommitAllowed squash: squashMergeAllowed rebase: rebaseMergeAllowed
  pullRequest(number: $number) {
    ${POST} title state isDraft updatedAt closedAt mergeCommit { oid } ${stack}
    headRefOid headRefName baseRefName isCrossRepository maintainerCanModify
    headRepository { nameWithOwner isFork pushedAt }
    labels(first: 100) ${pageOf("name")}
    assignees(first: 100) ${pageOf("login")}
    reviewRequests(first: 100) ${pageOf(`requestedReviewer { __typename ... on User { login } ... on Bot { login } ... on Team { slug } }`)}
    comments(first: 100) ${pageOf(POST)}
    reviews(first: 90) ${pageOf(`${POST} state submittedAt commit { oid } ${INLINE}`)}
    commits(last: 1) { totalCount nodes { commit { ...checks } } }
    ...timeline
  }
  open: pullRequests(states: OPEN, first: ${PAGE_SIZE}, ${LATEST_FIRST}) @include(if: $withOthers) ${pageOf(PROPOSAL)}
  fromBranch: pullRequests(headRefName: $branch, first: ${PAGE_SIZE}) @include(if: $withOthers) ${pageOf(PROPOSAL)}
} } ${CHECKS_FRAGMENT} ${TIMELINE_FRAGMENT}`;

const [WITH_STACKS, WITHOUT_STACKS] = [queryWith("stack { id }"), queryWith("")];

type Commit = { oid: string } | null;
type QueriedPost = Record<"id" | "fullDatabaseId" | "body" | "createdAt", string> & { author: Actor };

interface QueriedReview extends QueriedPost {
  state: string;
  submittedAt: string | null;
  commit: Commit;
  comments: Connection<QueriedPost & { originalCommit: Commit; replyTo: object | null }>;
}

interface QueriedProposal extends Record<"headRefOid" | "baseRefName" | "createdAt", string> {
  number: number;
  closedAt: string | null;
  headRepositoryOwner: { login: string } | null;
}

interface QueriedPull
  extends QueriedPost,
    Record<"title" | "updatedAt" | "headRefOid" | "headRefName" | "baseRefName", string>,
    Record<"isDraft" | "isCrossRepository" | "maintainerCanModify", boolean> {
  state: "OPEN" | "CLOSED" | "MERGED";
  closedAt: string | null;
  mergeCommit: Commit;
  stack?: object | null;
  timelineItems: TimelineItems;
  headRepository: { nameWithOwner: string; isFork: boolean; pushedAt: string | null } | null;
  labels: Connection<{ name: string }>;
  assignees: Connection<{ login: string }>;
  reviewRequests: Connection<{ requestedReviewer: (NonNullable<Actor> & { slug?: string }) | null }>;
  comments: Connection<QueriedPost>;
  reviews: Connection<QueriedReview>;
  commits: { totalCount: number; nodes: { commit: QueriedCommit }[] };
}

interface QueriedRepository extends Required<AllowedMethods> {
  databaseId: number;
  name: string;
  owner: { login: string };
  isPrivate: boolean;
  pushedAt: string | null;
  defaultBranchRef: { name: string } | null;
  pullRequest: QueriedPull;
  open?: Connection<QueriedProposal>;
  fromBranch?: Connection<QueriedProposal>;
}

/** What the query gave in full. The rest is to be read through REST. */
export interface PullReading {
  pull?: Pull;
  thread?: Partial<ListedThread>;
  /** Of `pull`'s head. */
  checks?: Partial<ListedChecks>;
  allowedMethods?: AllowedMethods;
  /** Left out where REST has the pull request or its thread still to read, since those would then be newer. */
  timeline?: TimelineEvent[];
  /** The most recently changed open pull requests. */
  open?: { proposals: Proposal[]; isComplete: boolean };
  /** Those from the same head branch, in any state. */
  fromBranch?: Proposal[];
}

/** GitHub lists no more of a pull request's commits. */
const MAX_COMMITS = 250;
const STATES = { OPEN: "open", CLOSED: "closed", MERGED: "merged" } as const;

/** An Enterprise Server without stacks refuses a query that names them. */
let hasStacks = true;

/** With `headBranch`, as an earlier reading gave it, the pull requests that may share the head are listed too. */
export async function queryPull(api: RepoApi, number: number, headBranch = ""): Promise<PullReading> {
  const variables = { ...api.at, number, app: api.app.id, branch: headBranch, withOthers: headBranch !== "" };
  const query = hasStacks ? WITH_STACKS : WITHOUT_STACKS;
  const { data, errors, readAt } = await tryQuery<{ repository: QueriedRepository }>(api.octokit, query, variables);
  if (errors.some(({ message }) => /^Field 'stack' doesn't exist/.test(message))) hasStacks = false;
  if (!data) return {};

  const { pullRequest, open, fromBranch, merge, squash, rebase } = data.repository;
  const pull = pullFrom(data.repository, number, readAt);
  const commit = pullRequest.commits.nodes[0]?.commit;
  const owner = pull?.headRepo?.fullName.split("/")[0];
  const thread = listedThread(pullRequest);
  const isOfOwner = ({ headRepositoryOwner }: QueriedProposal) => (headRepositoryOwner?.login ?? owner) === owner;
  return {
    pull,
    thread,
    checks: commit && commit.oid === pull?.head ? listedChecks(commit, api.app.id) : undefined,
    timeline: pull && Object.values(thread).every(Boolean) ? timelineFrom(pullRequest.timelineItems) : undefined,
    allowedMethods: { merge, squash, rebase },
    open: open && { proposals: open.nodes.map(proposalFrom), isComplete: isWhole(open) },
    fromBranch:
      fromBranch && isWhole(fromBranch) && pull?.headBranch === headBranch
        ? fromBranch.nodes.filter(isOfOwner).map(proposalFrom)
        : undefined,
  };
}

function pullFrom(repository: QueriedRepository, number: number, readAt: number): Pull | undefined {
  const { pullRequest: pull, defaultBranchRef } = repository;
  const { headRepository: headRepo, labels, assignees, reviewRequests, commits } = pull;
  // A private fork is null here, as a deleted one is. REST tells them apart.
  if (!headRepo || !defaultBranchRef || commits.totalCount >= MAX_COMMITS) return undefined;
  if (!isWhole(labels, assignees, reviewRequests)) return undefined;
  if (reviewRequests.nodes.some(({ requestedReviewer }) => !requestedReviewer)) return undefined;
  const author = userFrom(pull.author);
  return {
    number,
    id: Number(pull.fullDatabaseId),
    nodeId: pull.id,
    title: pull.title,
    body: pull.body,
    author: author?.login ?? "ghost",
    authorIsBot: author?.type === "Bot",
    state: STATES[pull.state],
    draft: pull.isDraft,
    labels: labels.nodes.map(({ name }) => name),
    assignees: assignees.nodes.map(({ login }) => login),
    requestedReviewers: reviewRequests.nodes.flatMap((each) => userFrom(each.requestedReviewer)?.login ?? []),
    requestedTeams: reviewRequests.nodes.flatMap(({ requestedReviewer: team }) =>
      team?.slug ? `${repository.owner.login}/${team.slug}` : [],
    ),
    commitCount: commits.totalCount,
    mergeCommit: pull.mergeCommit?.oid,
    head: pull.headRefOid,
    headBranch: pull.headRefName,
    headRepo: { fullName: headRepo.nameWithOwner, isFork: headRepo.isFork, pushedAt: secondsIfAny(headRepo.pushedAt) },
    fromAnotherRepo: pull.isCrossRepository,
    isStacked: Boolean(pull.stack),
    maintainerCanModify: pull.maintainerCanModify,
    baseBranch: pull.baseRefName,
    baseRepo: {
      id: repository.databaseId,
      owner: repository.owner.login,
      name: repository.name,
      defaultBranch: defaultBranchRef.name,
      isPublic: !repository.isPrivate,
    },
    pushedAt: secondsIfAny(repository.pushedAt),
    createdAt: secondsOf(pull.createdAt),
    updatedAt: secondsOf(pull.updatedAt),
    closedAt: secondsIfAny(pull.closedAt),
    readAt,
  };
}

const listedPost = ({ id, fullDatabaseId, author, body, createdAt }: QueriedPost) => ({
  id: Number(fullDatabaseId),
  node_id: id,
  user: userFrom(author),
  body,
  created_at: createdAt,
});

function listedThread({ comments, reviews }: QueriedPull): Partial<ListedThread> {
  const listedReviews = reviews.nodes.map((review) => ({
    ...listedPost(review),
    state: review.state,
    submitted_at: review.submittedAt,
    commit_id: review.commit?.oid ?? null,
  }));
  const inline = reviews.nodes.flatMap((review) => review.comments.nodes);
  const listedInline = inline.flatMap(({ originalCommit, replyTo, ...post }) =>
    originalCommit ? { ...listedPost(post), original_commit_id: originalCommit.oid, in_reply_to_id: replyTo } : [],
  );
  const hasAllInline =
    isWhole(reviews, ...reviews.nodes.map((review) => review.comments)) && listedInline.length === inline.length;
  return {
    comments: isWhole(comments) ? comments.nodes.map(listedPost) : undefined,
    reviews: isWhole(reviews) ? listedReviews : undefined,
    inline: hasAllInline ? listedInline.sort((a, b) => a.id - b.id) : undefined,
  };
}

const proposalFrom = ({ number, headRefOid, baseRefName, createdAt, closedAt }: QueriedProposal): Proposal => ({
  number,
  head: headRefOid,
  baseBranch: baseRefName,
  openedAt: secondsOf(createdAt),
  closedAt: secondsIfAny(closedAt),
});
