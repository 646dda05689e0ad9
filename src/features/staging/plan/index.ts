// Shows the staging environment in its comment and as GitHub Deployments.

import { kubeconfigPath, pageUrl, sectionPath } from "../../../config/page-urls.ts";
import type { Problem } from "../../../lib/problem.ts";
import { readMarker } from "../../../policy/comment.ts";
import type { DeploymentState, Pull, ShownDeployment } from "../../../policy/facts.ts";
import type { Contribution } from "../../../policy/gate.ts";
import type { Attempted, StagingStatus } from "../../../store/staging.ts";
import type { FeaturePlan } from "../../shared/feature.ts";
import { type AssessedState, type PullState, patched, stagingTrouble, urlOf } from "../../shared/plan/state.ts";
import { followBuilds, type Idleness } from "./spec.ts";
import { lostStagingComment, stagingComment } from "./wording.ts";

declare module "../../../store/pull-record.ts" {
  interface PullRecord {
    /** While there is an environment that could expire. */
    stagingIdleness?: Idleness & { nextAt: number };
    /** The last few occasions for which the staging comment was reposted. */
    stagingNotices?: string[];
  }
}

export type StagingEffect =
  /** Finds the Deployments that a lost record knew of. */
  | { type: "recall-deployments" }
  | { type: "show-deployments"; status: StagingStatus }
  | { type: "look-for-environment" };

const NOTICES_KEPT = 8;

export function planStaging(state: AssessedState): FeaturePlan<StagingEffect> {
  const { record, pull, stagingStatus } = state;
  const patch = followBuilds(state);
  const shown = record.active ? showStaging(patched(state, patch)) : {};
  const requeueInMs = record.stagingIdleness && Math.max(1, record.stagingIdleness.nextAt - pull.readAt) * 1000;
  return { ...shown, patch, requeueInMs, settled: { shownTrouble: stagingTrouble(stagingStatus) } };
}

export function showStaging(state: PullState): FeaturePlan<StagingEffect> {
  const { pull, record, thread, ref, stagingStatus: status } = state;
  const shown = thread.own.findLast(({ body }) => readMarker(body)?.topic === "staging");
  // A comment unknown to the record means that Redis was lost, and with it the Deployments to mark inactive.
  if (shown && !record.stagingNotices) return { interrupts: true, effects: [{ type: "recall-deployments" }] };
  if (!status) return shown && record.staging?.want !== "deployed" ? admitLoss(pull, shown.body) : {};

  const { occasions, ...comment } = stagingComment({
    pull,
    status,
    spec: record.staging,
    idleness: record.stagingIdleness,
    pageUrl: urlOf(state, sectionPath(ref, "staging")),
    kubeconfigUrl: pageUrl(state.settings, kubeconfigPath(ref), false),
  });
  const announced = record.stagingNotices ?? [];
  const notice = occasions.find((each) => !announced.includes(each));
  const stagingNotices = [...announced.filter((each) => !occasions.includes(each)), ...occasions].slice(-NOTICES_KEPT);
  return {
    comments: [{ topic: "staging", comment: { ...comment, notice }, isAlert: true, after: { stagingNotices } }],
    effects: [{ type: "show-deployments", status }],
  };
}

function admitLoss(pull: Pull, shown: string): FeaturePlan<StagingEffect> {
  const body = lostStagingComment(shown);
  const effects: StagingEffect[] = body ? [{ type: "look-for-environment" }] : [];
  if (pull.state !== "open")
    effects.push({ type: "show-deployments", status: { phase: "removed", id: "", sha: undefined } });
  return { effects, comments: body ? [{ topic: "staging", comment: { body, editOnly: true }, isAlert: true }] : [] };
}

export const grantsOnShow = ({ record, stagingStatus: status }: PullState): Contribution => ({
  blockers: [],
  acknowledgeable: record.active && status?.phase === "unacknowledged" ? status.grants.map(({ id }) => id) : [],
});

/** What one phase hands on to the next. */
export function attemptOf(status: Attempted): Attempted {
  const { id, sha, by, namespace, cluster, serving, lastReady, inLineSinceMs, inspection, paused, cannotPause } =
    status;
  return { id, sha, by, namespace, cluster, serving, lastReady, inLineSinceMs, inspection, paused, cannotPause };
}

export function deploymentState(shown: ShownDeployment, status: StagingStatus): DeploymentState | undefined {
  if (status.phase === "removed") return "inactive";
  if (status.phase === "removing") return shown.state;
  if (shown.orderId === status.id) {
    if (status.phase === "ready")
      return status.trouble ? (status.trouble.state === "down" ? "failure" : "error") : "success";
    return status.phase === "failed" ? "failure" : "in_progress";
  }
  // An earlier deployment that succeeded goes on serving until its successor is ready.
  const isServing = status.phase !== "ready" && shown.state === "success" && status.serving?.length !== 0;
  return isServing ? "success" : "inactive";
}

/** Ignores details: logs and counts change all the time, and are no reason to edit a comment. */
export const haveSameCauses = (a: Problem[], b: Problem[]): boolean =>
  a.length === b.length && a.every(({ cause }, index) => cause === b[index]?.cause);
