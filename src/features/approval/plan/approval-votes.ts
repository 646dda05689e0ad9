// Whose approvals still count, regardless of what those people own.
import type { Config } from "../../../config/schema.ts";
import { hasName } from "../../../lib/text/patterns.ts";
import { commandStateOf, keyOf, type LogEntry } from "../../../policy/command-log.ts";
import type { Pull, Review } from "../../../policy/facts.ts";
import { type Revision, sinceRetarget } from "../../../policy/heads.ts";
import { isWithdrawn, latestVerdict } from "../../../policy/lgtm.ts";

export type ApprovalRules = Config["approval"];

export interface Vote {
  /** In lower case. */
  login: string;
  /** Undefined when nobody can tell which commit the voter saw. */
  sha: string | undefined;
  noIssue: boolean;
  /** False once the base branch has changed. */
  forThisBase: boolean;
}

export interface VoteFacts {
  pull: Pick<Pull, "author" | "createdAt">;
  rules: ApprovalRules;
  commandLog: readonly LogEntry[];
  reviews: Review[];
  revision: Revision;
}

const isReviewState = (entry: LogEntry): boolean => entry.type === "approve" && entry.fromState === true;

/** Reads `/lgtm` and its cancel as approval commands, except in a post that has an approval command of its own. */
function withLgtmAsApproval(commandLog: readonly LogEntry[]): LogEntry[] {
  const typed = commandLog.filter((entry) => entry.type.startsWith("approve") && !isReviewState(entry));
  const explicit = new Set(typed.map(keyOf));
  // An approving review leaves one lgtm that nobody typed.
  const untyped = new Set(commandLog.filter(isReviewState).map(keyOf));
  return commandLog.map((entry) => {
    if (explicit.has(keyOf(entry))) return entry;
    if (entry.type === "lgtm-cancel") return { ...entry, type: "approve-cancel" };
    return entry.type === "lgtm" && !untyped.delete(keyOf(entry)) ? { ...entry, type: "approve" } : entry;
  });
}

function outlivesReviews(
  approval: LogEntry<"approve">,
  all: LogEntry<"approve">[],
  { reviews, rules }: VoteFacts,
): boolean {
  if (!rules.reviewApproves) return !approval.fromState;
  const latest = latestVerdict(approval.author, reviews, all);
  if (approval.fromState) return latest?.state === "approved" && latest.id === approval.reviewId;
  return !isWithdrawn(approval, reviews, all);
}

export function standingVotes(facts: VoteFacts): Vote[] {
  const { pull, rules, commandLog, revision } = facts;
  const { approvals, approvalsCancelledBy } = commandStateOf(
    rules.lgtmApproves ? withLgtmAsApproval(commandLog) : commandLog,
  );
  const votes = approvals
    .filter((approval) => outlivesReviews(approval, approvals, facts))
    .map(({ author, sha, noIssue = false, at }) => ({ author, sha, noIssue, at }));
  // Others can push to the author's branch, so opening a pull request says no more than `/approve` in its description.
  if (rules.authorApproves && !hasName(approvalsCancelledBy, pull.author))
    votes.unshift({ author: pull.author, sha: revision.history.openedWith, noIssue: false, at: pull.createdAt });
  return votes.map(({ author, at, ...vote }) => ({
    ...vote,
    login: author.toLowerCase(),
    forThisBase: sinceRetarget(revision, at),
  }));
}
