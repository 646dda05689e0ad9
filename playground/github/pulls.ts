import { ApiError, invalid } from "./errors.ts";
import type { Hub } from "./hub.ts";
import {
  type Account,
  branchTip,
  type Issue,
  isPull,
  nodeId,
  type Pull,
  pullsFrom,
  type Repo,
  type Review,
  timestamp,
} from "./model.ts";
import { announce } from "./posts.ts";
import { resultsOn } from "./rules/checks.ts";
import { guardsOn, isBehind, mergeRefusal } from "./rules/protection.ts";
import { actorObject, record } from "./timeline.ts";
import { type Mergeability, reviewView, simplePullView } from "./views/pulls.ts";

/** What a head would bring to a base. */
export async function comparePull(repo: Repo, baseSha: string, headSha: string) {
  const [mergeBase, commits] = await Promise.all([
    repo.git.mergeBase(baseSha, headSha),
    repo.git.range(baseSha, headSha),
  ]);
  return { baseSha, headSha, commits, files: await repo.git.diff(mergeBase ?? baseSha, headSha) };
}

/** Checks that a pull request between two branches may be opened, reopened or retargeted. */
export async function propose(repo: Repo, baseRef: string, headRepo: Repo, headRef: string, self?: Pull) {
  const baseSha = branchTip(repo, baseRef);
  const headSha = headRepo.deleted ? undefined : branchTip(headRepo, headRef);
  if (!baseSha) throw invalid("PullRequest", "base", `Proposed base branch '${baseRef}' was not found`, "invalid");
  if (!headSha) throw invalid("PullRequest", "head", `The ${headRef} branch does not exist`, "invalid");
  if (pullsFrom(headRepo, headRef).some((pr) => pr !== self && pr.repo === repo && pr.pull.baseRef === baseRef))
    throw invalid("PullRequest", "head", `A pull request already exists for ${headRepo.owner.login}:${headRef}.`);
  if (!(await repo.git.mergeBase(baseSha, headSha)))
    throw invalid("PullRequest", "head", `The ${headRef} branch has no history in common with ${baseRef}`);
  const comparison = await comparePull(repo, baseSha, headSha);
  if (comparison.commits.length === 0)
    throw invalid("PullRequest", "head", `No commits between ${baseRef} and ${headRef}`);
  return { baseRef, ...comparison };
}

export function writePullRef(pr: Pull, sha: string): Promise<void> {
  const { heads, git } = pr.repo;
  heads.set(sha, new Set(heads.get(sha)).add(pr));
  return git.writeRefs([[`refs/pull/${pr.number}/head`, sha]]);
}

function setClosed(issue: Issue, isClosed: boolean): void {
  issue.repo.openIssues += Number(Boolean(issue.closedAt)) - Number(isClosed);
  issue.closedAt = isClosed ? timestamp() : null;
}

/** Does the slow part of following a new head, and returns the step that makes it visible. */
export async function synchronize(hub: Hub, pr: Pull, after: string, sender: Account): Promise<() => void> {
  const { repo, pull } = pr;
  const before = pull.headSha;
  const [comparison, forward] = await Promise.all([
    comparePull(repo, branchTip(repo, pull.baseRef) ?? pull.baseSha, after),
    repo.git.isAncestor(before, after),
    writePullRef(pr, after),
  ]);
  return () => {
    Object.assign(pull, comparison, { lastPush: { by: sender, id: hub.nextId() } });
    if (!forward)
      record(pr, "HeadRefForcePushedEvent", sender, { beforeCommit: { oid: before }, afterCommit: { oid: after } });
    announce(hub, pr, "synchronize", sender, { before, after });
    if (guardsOn(repo, pull.baseRef).some((guard) => guard.reviews?.dismissStale))
      for (const review of pull.reviews) if (review.state === "APPROVED") dismissReview(hub, pr, review, sender);
    // GitHub then lists an approval as if it had been given to the new head.
    if (!forward) for (const review of pull.reviews) if (review.state === "APPROVED") review.commitId = after;
    // A head reset to its base has nothing left to merge.
    if (pull.commits.length === 0) closePull(hub, pr, sender);
  };
}

export function closePull(hub: Hub, pr: Pull, sender: Account, mergeSha?: string): void {
  setClosed(pr, true);
  if (mergeSha) pr.pull.merged = { by: sender, sha: mergeSha };
  if (mergeSha) record(pr, "MergedEvent", sender, { commit: { oid: mergeSha } });
  record(pr, "ClosedEvent", sender);
  announce(hub, pr, "closed", sender);
}

export async function setState(hub: Hub, issue: Issue, state: "open" | "closed", sender: Account): Promise<void> {
  if ((state === "closed") === Boolean(issue.closedAt)) return;
  if (state === "open" && isPull(issue)) {
    const { repo, pull } = issue;
    if (pull.merged) throw new ApiError(422, "state cannot be changed. The pull request has been merged.");
    const proposal = await propose(repo, pull.baseRef, pull.headRepo, pull.headRef, issue);
    if (!(await repo.git.isAncestor(pull.headSha, proposal.headSha)))
      throw invalid(
        "PullRequest",
        "state",
        `state cannot be changed. The ${pull.headRef} branch was force-pushed or recreated.`,
      );
    await writePullRef(issue, proposal.headSha);
    Object.assign(pull, proposal);
  }
  setClosed(issue, state === "closed");
  if (isPull(issue)) record(issue, state === "closed" ? "ClosedEvent" : "ReopenedEvent", sender);
  announce(hub, issue, state === "closed" ? "closed" : "reopened", sender);
}

export function announceReview(
  hub: Hub,
  pr: Pull,
  review: Review,
  action: string,
  sender: Account,
  extra: object = {},
): void {
  hub.emit(pr.repo, "pull_request_review", sender, () => ({
    action,
    // Unlike the REST API, webhooks write the state in lower case and an empty body as null.
    review: { ...reviewView(pr, review), state: review.state.toLowerCase(), body: review.body || null },
    pull_request: simplePullView(pr),
    ...extra,
  }));
}

export function dismissReview(hub: Hub, pr: Pull, review: Review, sender: Account): void {
  record(pr, "ReviewDismissedEvent", sender, {
    previousReviewState: review.state,
    review: {
      id: nodeId("PRR", review.id),
      databaseId: review.id,
      fullDatabaseId: String(review.id),
      author: actorObject(review.user),
      submittedAt: review.createdAt,
    },
  });
  review.state = "DISMISSED";
  pr.updatedAt = timestamp();
  announceReview(hub, pr, review, "dismissed", sender);
}

export async function mergeability(pr: Pull): Promise<Mergeability | undefined> {
  const { repo, pull } = pr;
  const { headSha } = pull;
  if (pr.closedAt) return undefined;
  const guards = guardsOn(repo, pull.baseRef);
  const [sha, behind, blocked] = await Promise.all([
    repo.git.testMerge(branchTip(repo, pull.baseRef) ?? pull.baseSha, headSha),
    isBehind(pr, guards),
    mergeRefusal(pr, guards),
  ]);
  if (pull.headSha !== headSha || pr.closedAt) return mergeability(pr);
  const states = {
    dirty: !sha,
    draft: pull.draft,
    behind,
    blocked,
    unstable: resultsOn(repo, headSha).some(({ state }) => state !== "success"),
  };
  return { sha, state: Object.entries(states).find(([, applies]) => applies)?.[0] ?? "clean" };
}
