// The part of a step that judges an open pull request, shows the result, and merges.

import { allFinished } from "../../collections.ts";
import { unliftedHolds } from "../../commands/history.ts";
import { latestOwn, type OwnCheck } from "../../github/checks.ts";
import { checkReports } from "../../messages/checks.ts";
import { driftComment } from "../../messages/drift.ts";
import { statusComment } from "../../messages/status.ts";
import { APPROVED_LABEL } from "../../policy/approval.ts";
import { assess, type Facts } from "../../policy/assess.ts";
import { GATE_CHECK } from "../../policy/checks.ts";
import { definitionOf, labelDefinitions } from "../../policy/labels.ts";
import { standingOf } from "../../policy/ledger.ts";
import { resultUrls } from "../../results/index.ts";
import { publishAnswers, publishComment } from "../thread/answers.ts";
import type { Unheard } from "../thread/unheard.ts";
import { gatherChecks } from "./checks.ts";
import { gatherContributions } from "./contributions.ts";
import { liftRetestHold, publishFailures, releaseHeldWorkflows, retestUnasked } from "./failures.ts";
import type { Surroundings } from "./gather.ts";
import { cancelLapsedMerge, merge } from "./merge.ts";
import { runsAreUnknown } from "./orders.ts";
import { approvalContribution } from "./ownership.ts";
import { pageLinks, recordHistory } from "./pages.ts";
import { publishChecks, publishLabels } from "./publish.ts";
import { publishStaging } from "./publish-staging.ts";
import { leaveOnConflict, queueStanding, renewTicket } from "./queue.ts";
import { gatherReview, noteShownReview } from "./review.ts";
import { requestReviewers } from "./reviewers.ts";
import { followBuilds, untilExpiryMatters } from "./staging.ts";
import type { Step } from "./step.ts";

/** The ticket of that key still stands, by a fresh reading of everything. */
export interface Confirmation {
  key: string;
  own: OwnCheck[];
}

/** "confirm": read everything again, and merge if nothing has changed. "stale": read everything again. */
export type Next = "confirm" | "stale" | "done" | { againInMs: number } | Confirmation;

/** What a reading that finds nothing changed leads to: Slipway's own merge, or the merge queue's. */
export type Purpose = "merging" | "landing";

export async function settleOpen(
  step: Step,
  surroundings: Surroundings,
  unheard: Unheard,
  purpose: Purpose | undefined,
): Promise<Next> {
  const confirming = purpose !== undefined;
  const { pull, record, thread, settings } = step;
  const { config, contents, ownership, existingLabels } = surroundings;
  cancelLapsedMerge(step, surroundings);
  leaveOnConflict(step, contents.comparison.conflicts);
  liftRetestHold(step);
  const [{ own, ...checks }, contributions] = await Promise.all([
    gatherChecks(step, surroundings),
    gatherContributions(step, surroundings, confirming),
  ]);
  await step.save();
  const review = await gatherReview(step, surroundings);

  const facts: Facts = {
    ...surroundings,
    ...contents,
    doubts: [...contents.doubts, ...unheard.doubts, ...unliftedHolds(unheard.history, record.ledger, surroundings)],
    standing: standingOf(record.ledger),
    recordedSince: record.since,
    reviews: thread.reviews,
    ...checks,
    labelMemory: record.labels,
    approval: ownership && approvalContribution(step, surroundings, ownership),
    contributions: [review.contribution, ...contributions],
  };
  const assessment = assess(facts);
  followBuilds(step, surroundings, assessment.checks);
  const isUnblocked = assessment.blockers.length === 0 && record.active;
  renewTicket(step, facts, assessment, isUnblocked);
  await step.save();
  await recordHistory(step, assessment);
  if (record.ticket && purpose === "landing" && !unheard.unsettled) return { key: record.ticket.key, own };

  const ready = isUnblocked && !unheard.unsettled && !config.merge.queue ? assessment.merge : undefined;
  const gateShownOpen = latestOwn(own, pull.number, GATE_CHECK)?.state === "success";
  if (ready && purpose === "merging" && gateShownOpen) return merge(step, surroundings, ready);

  const queued = await queueStanding(step);
  // While the gate shows open, GitHub's own button merges. So closing it waits for no other write, which might fail.
  const closesGate = gateShownOpen && (assessment.blockers.length > 0 || config.merge.queue !== undefined);
  const showChecks = () =>
    publishChecks(
      step,
      own,
      checkReports(
        facts,
        assessment,
        review.report,
        ({ outcome }) => outcome?.results && resultUrls(settings, outcome.results),
        queued,
      ),
    );
  if (closesGate) await showChecks();
  if (await retestUnasked(step, surroundings, assessment)) {
    // The attempt that failed keeps its check run, with its log.
    if (!closesGate) await showChecks();
    await step.save();
    return "stale";
  }
  await publishAnswers(step, surroundings);
  const shownByStaging = record.active ? await publishStaging(step) : [];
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
      const generators = checks.runs.filter(
        ({ definition, waiver }) => definition.kind === "codegen" && !definition.rehearsal && !waiver,
      );
      const drift = driftComment(surroundings, generators);
      if (drift !== "unknown") await publishComment(step, "drift", drift);
      await publishFailures(step, surroundings, assessment, own);
    }
    await releaseHeldWorkflows(step, surroundings);
    if (ownership) await requestReviewers(step, config, ownership, false);
  }
  if (!closesGate && !hurries) await showChecks();
  noteShownReview(step, review, shownByStaging);
  await step.save();
  if ("error" in contents) throw contents.error;
  const delays = [
    ...contributions.map(({ againInMs }) => againInMs),
    checks.againInMs,
    untilExpiryMatters(step),
    unheard.unsettled ? 1000 : undefined,
  ].filter((delay) => delay !== undefined);
  return ready ? "confirm" : delays.length > 0 ? { againInMs: Math.min(...delays) } : "done";
}
