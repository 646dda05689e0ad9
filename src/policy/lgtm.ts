import { unique } from "../lib/collections.ts";
import type { Problem } from "../lib/problem.ts";
import { hasName, sameName } from "../lib/text/patterns.ts";
import { listed, plural } from "../lib/text/words.ts";
import type { LogEntry } from "./command-log.ts";
import type { Review } from "./facts.ts";
import { covers, type Revision } from "./heads.ts";

interface LgtmFacts {
  lgtms: LogEntry<"lgtm">[];
  approvals: LogEntry<"approve">[];
  reviews: Review[];
  revision: Revision;
  author: string;
  /** Asked afresh each time, so that a vote goes with its voter's access. */
  mayVote(login: string): boolean;
  /** A writer's request for changes counts even where the repository keeps `/lgtm` for higher roles. */
  hasWriteAccess(login: string): boolean;
}

export interface LgtmVerdict {
  by: string[];
  /** People whose lgtm was for an earlier version. */
  outdated: string[];
  changesRequestedBy: string[];
}

const isDismissedApproval = ({ id, state }: Review, approvals: LogEntry<"approve">[]): boolean =>
  state === "dismissed" && approvals.some(({ fromState, reviewId }) => fromState && reviewId === id);

/** Only a person's latest verdict counts. An approval that was dismissed is none, and leaves the one before it. */
export const latestVerdict = (login: string, reviews: Review[], approvals: LogEntry<"approve">[]): Review | undefined =>
  reviews.findLast(
    (review) =>
      sameName(review.author, login) && review.state !== "commented" && !isDismissedApproval(review, approvals),
  );

/**
 * Whether the voter has requested changes since. Dismissing the request doesn't restore the vote. GitHub doesn't say
 * what a dismissed review was, so it counts as a request for changes unless Slipway saw it approve.
 */
export const isWithdrawn = (
  given: LogEntry<"lgtm" | "approve">,
  reviews: Review[],
  approvals: LogEntry<"approve">[],
): boolean =>
  reviews.some(
    (review) =>
      sameName(review.author, given.author) &&
      review.at >= given.at &&
      review.id !== given.reviewId &&
      (review.state === "changes_requested" ||
        (review.state === "dismissed" && !isDismissedApproval(review, approvals))),
  );

export function judgeLgtm(facts: LgtmFacts): LgtmVerdict {
  const { lgtms, approvals, reviews, revision, author, mayVote, hasWriteAccess } = facts;
  const decisive = reviews.filter(({ state }) => state !== "commented");
  const latestOf = (login: string) => decisive.findLast((review) => sameName(review.author, login));
  const changesRequestedBy = unique(decisive.map((review) => review.author)).filter(
    (login) => latestOf(login)?.state === "changes_requested" && (mayVote(login) || hasWriteAccess(login)),
  );

  const stillMeant = lgtms.filter((vote) => {
    const review = latestVerdict(vote.author, reviews, approvals);
    if (vote.reviewId !== undefined) {
      const own = reviews.find(({ id }) => id === vote.reviewId);
      if (!own || (own.state !== "commented" && (own !== review || own.state !== "approved"))) return false;
    }
    // An approving review that is its author's latest verdict counts, even if other reviews share its second.
    const isLatest = vote.reviewId !== undefined && vote.reviewId === review?.id;
    return (
      (isLatest || !isWithdrawn(vote, reviews, approvals)) && !sameName(vote.author, author) && mayVote(vote.author)
    );
  });
  const by = unique(stillMeant.filter((vote) => covers(revision, vote)).map((vote) => vote.author));
  const outdated = unique(stillMeant.map((vote) => vote.author)).filter((login) => !by.includes(login));
  return { by, outdated, changesRequestedBy };
}

export function lgtmProblems({ by, outdated }: LgtmVerdict, needed: number, howToVote: string): Problem[] {
  if (by.length >= needed) return [];
  const count = needed === 1 ? "It needs an lgtm." : `It has ${by.length} of the ${plural(needed, "lgtm")} it needs.`;
  const stale = outdated.length > 0 ? ` It has changed since ${listed(outdated)} looked at it.` : "";
  return [{ cause: count + stale, remedy: howToVote, liftedBy: { named: outdated, asked: "voters" } }];
}

/** Those whose request for changes is about this version, and who haven't been asked to look again. */
export const awaitingChanges = (
  { changesRequestedBy }: LgtmVerdict,
  { reviews, revision }: Pick<LgtmFacts, "reviews" | "revision">,
  requestedReviewers: string[],
): string[] =>
  changesRequestedBy.filter(
    (login) =>
      revision.equivalents.has(latestVerdict(login, reviews, [])?.commit ?? "") && !hasName(requestedReviewers, login),
  );

export const requestedChangesProblems = ({ changesRequestedBy }: LgtmVerdict, awaiting: string[]): Problem[] =>
  changesRequestedBy.map((login) => ({
    cause: `${login} requested changes.`,
    remedy: `Ask ${login} for a new review, or have a maintainer dismiss that one.`,
    liftedBy: awaiting.includes(login) ? { author: true } : { named: [login] },
  }));
