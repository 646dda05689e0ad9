// The part of a step that judges an open pull request, shows the result, and merges.

import { allFinished } from "../../collections.ts";
import type { OwnCheck } from "../../github/checks.ts";
import { driftComment } from "../../messages/drift.ts";
import { statusComment } from "../../messages/status.ts";
import { APPROVED_LABEL } from "../../policy/approval.ts";
import { GATE_CHECK } from "../../policy/checks.ts";
import { definitionOf, labelDefinitions } from "../../policy/labels.ts";
import { publishAnswers, publishComment } from "../thread/answers.ts";
import type { Unheard } from "../thread/unheard.ts";
import { stagingTrouble } from "../urgency.ts";
import { liftRetestHold, publishFailures, releaseHeldWorkflows, retestUnasked } from "./failures.ts";
import { closeGate, inTheLead, isGreen, rememberGate, rolesBehind } from "./gate.ts";
import type { Surroundings } from "./gather.ts";
import { cancelLapsedMerge, merge } from "./merge.ts";
import { publishMergeGroup } from "./merge-group.ts";
import { runsAreUnknown } from "./orders.ts";
import { pageLinks, recordHistory } from "./pages.ts";
import { publishChecks, publishLabels } from "./publish.ts";
import { publishStaging } from "./publish-staging.ts";
import { leaveOnConflict, queueStanding, renewTicket } from "./queue.ts";
import { noteShownReview } from "./review.ts";
import { requestReviewers } from "./reviewers.ts";
import { followBuilds, untilExpiryMatters } from "./staging.ts";
import type { Step } from "./step.ts";
import { reachVerdict } from "./verdict.ts";

/** The ticket of that key still stands, by a fresh reading of everything. */
export interface Confirmation {
  key: string;
  own: OwnCheck[];
}

/** "confirm": read everything again, and merge if nothing has changed. "stale": read everything again. */
export type Next = "confirm" | "stale" | "done" | { againInMs: number } | Confirmation;

/** What a reading that finds nothing changed leads to: Slipway's own merge, or the merge queue's. */
export type Purpose = "merging" | "landing";

/** Reactions and tasks wait until a gate that must close has. Answers whether it did. */
export async function closeGateFirst(step: Step, surroundings: Surroundings, unheard: Unheard): Promise<boolean> {
  const verdict = await reachVerdict(step, surroundings, unheard, false);
  const gate = verdict.gate();
  if (!isGreen(verdict.own) || gate.state === "success") return false;
  await closeGate(step, verdict.own, gate);
  return true;
}

export async function settleOpen(
  step: Step,
  surroundings: Surroundings,
  unheard: Unheard,
  purpose: Purpose | undefined,
): Promise<Next> {
  const { pull, record } = step;
  const { config, contents, ownership, existingLabels } = surroundings;
  cancelLapsedMerge(step, surroundings);
  leaveOnConflict(step, contents.comparison.conflicts);
  liftRetestHold(step);
  const verdict = await reachVerdict(step, surroundings, unheard, purpose !== undefined);
  const { facts, assessment, own, review } = verdict;
  followBuilds(step, surroundings, assessment.checks);
  const isUnblocked = assessment.blockers.length === 0 && record.active;
  renewTicket(step, facts, assessment, isUnblocked);
  await step.save();
  await recordHistory(step, assessment);
  if (record.ticket && purpose === "landing" && !unheard.unsettled)
    return { key: record.ticket.key, own: inTheLead(own, pull.number, { name: GATE_CHECK, state: "success" }) };

  const ready = isUnblocked && !unheard.unsettled && !config.merge.queue ? assessment.merge : undefined;
  if (ready && purpose === "merging" && (isGreen(own) || verdict.isShared)) {
    record.owesEffects = undefined;
    return merge(step, surroundings, ready);
  }

  const queued = await queueStanding(step);
  const gate = verdict.gate(queued);
  const opensGate = gate.state === "success";
  const closesGate = isGreen(own) && !opensGate;
  if (closesGate) await closeGate(step, own, gate);
  await rememberGate(step, verdict.isClear, opensGate ? rolesBehind(facts, assessment) : undefined);
  const reports = verdict.reports();
  await publishMergeGroup(step, [...reports, gate], facts.requiredChecks);
  // The gate comes last, so that it never shows open beside a stale check of Slipway's own.
  const showChecks = () => publishChecks(step, own, closesGate ? reports : [...reports, gate], verdict.hasTwins);
  if (await retestUnasked(step, surroundings, assessment)) {
    // The attempt that failed keeps its check run, with its log.
    await showChecks();
    await step.save();
    return "stale";
  }
  await publishAnswers(step, surroundings);
  const trouble = stagingTrouble(await step.pulls.stagingStatus(step.ref));
  const shownByStaging = record.active ? await publishStaging(step) : [];
  record.shownTrouble = trouble;
  // With a merge waiting, the checks go out beside the comment and the labels. The gate is still the last check.
  const hurries = ready !== undefined && !closesGate;
  if (record.active) {
    await allFinished([
      ...(hurries ? [showChecks()] : []),
      publishComment(step, "status", statusComment(surroundings, assessment, queued, pageLinks(step))),
      publishLabels(
        step,
        existingLabels,
        [...labelDefinitions(config), ...(ownership ? [definitionOf(APPROVED_LABEL)] : [])],
        assessment.labels,
      ),
    ]);
    if (!runsAreUnknown(surroundings)) {
      const generators = facts.runs.filter(
        ({ definition, waiver }) => definition.kind === "codegen" && !definition.rehearsal && !waiver,
      );
      const drift = driftComment(surroundings, generators);
      if (drift !== "unknown") await publishComment(step, "drift", drift);
      await publishFailures(step, surroundings, assessment, own);
    }
    await releaseHeldWorkflows(step, surroundings);
    if (ownership) await requestReviewers(step, config, ownership, false);
  }
  if (!hurries) await showChecks();
  noteShownReview(step, review, shownByStaging);
  if (!ready) record.owesEffects = undefined;
  await step.save();
  if ("error" in contents) throw contents.error;
  const delays = [...verdict.delays, untilExpiryMatters(step), unheard.unsettled ? 1000 : undefined].filter(
    (delay) => delay !== undefined,
  );
  return ready ? "confirm" : delays.length > 0 ? { againInMs: Math.min(...delays) } : "done";
}
