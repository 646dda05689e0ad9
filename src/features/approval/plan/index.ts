import { unique } from "../../../lib/collections.ts";
import { parseCalls } from "../../../policy/commands/parse.ts";
import type { Contribution } from "../../../policy/gate.ts";
import { APPROVED_LABEL, INVALID_OWNERS_LABEL } from "../../../policy/labels.ts";
import type { FeaturePlan } from "../../shared/feature.ts";
import type { PullState } from "../../shared/plan/state.ts";
import { judgeApproval } from "./approval.ts";
import { chooseReviewers } from "./reviewers.ts";
import { approvalSection } from "./wording.ts";

declare module "../../../store/pull-record.ts" {
  interface PullRecord {
    reviewersRequested?: boolean;
  }
}

export interface RequestReviews {
  type: "request-reviews";
  count: number;
}

export function approvalGate(state: PullState): Contribution | undefined {
  const { pull, config, revision, record, thread, ownership } = state;
  if (!ownership) return undefined;
  const facts = { pull, revision, rules: config.approval, commandLog: record.ledger, reviews: thread.reviews };
  const verdict = judgeApproval({ ...ownership, ...facts });
  const count = planReviewRequests(state).effects?.[0]?.count;
  return {
    isApproval: true,
    // Slipway ignores the webhook for its own request, so no later reconcile would tell the pages.
    asks: count ? chooseReviewers(ownership.owners.values(), pull, count, ownership.isCollaborator) : [],
    blockers: verdict.blockers,
    labels: {
      mirrored: { [APPROVED_LABEL]: verdict.approved, [INVALID_OWNERS_LABEL]: ownership.invalidEdits.size > 0 },
      offered: unique(unique(ownership.owners.values()).flatMap(({ labels }) => labels)),
    },
    status: approvalSection(verdict),
  };
}

/** Owners are asked once, when the pull request is first ready for review. */
export function planReviewRequests({ pull, config, record, ownership }: PullState): FeaturePlan<RequestReviews> {
  if (!ownership || !record.active || record.reviewersRequested || pull.draft) return {};
  const wanted = config.approval.requestReviewers;
  const isDue =
    wanted > 0 && pull.createdAt >= record.since && !parseCalls(pull.body).some(({ name }) => name === "cc");
  // Reviewers already requested count, so a reconcile that is repeated after a crash adds nobody.
  const count = Math.max(0, wanted - pull.requestedReviewers.length);
  return { effects: isDue ? [{ type: "request-reviews", count }] : [], settled: { reviewersRequested: true } };
}
