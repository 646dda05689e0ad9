// Asks the review controller for a review, and turns its result into a check and a part of the gate.

import { createHash } from "node:crypto";
import { unique } from "../../../lib/collections.ts";
import { paragraphs, plain, problemList } from "../../../lib/text/markdown.ts";
import { listed } from "../../../lib/text/words.ts";
import { type CheckReport, REVIEW_CHECK } from "../../../policy/checks/own-checks.ts";
import { commandStateOf } from "../../../policy/command-log.ts";
import type { Contribution } from "../../../policy/gate.ts";
import { isTrustedByRole } from "../../../policy/trust.ts";
import type { InboxEvent, ReviewResult, ReviewSpec } from "../../../store/pull-record.ts";
import type { FeaturePlan } from "../../shared/feature.ts";
import type { AssessedState, PullState, RecordPatch } from "../../shared/plan/state.ts";
import { judgeReview } from "./verdict.ts";

export function countReruns({ record }: PullState, { events }: { events: InboxEvent[] }): RecordPatch | undefined {
  const reruns = events.filter((event) => event.type === "rerun" && (event.check ?? REVIEW_CHECK) === REVIEW_CHECK);
  return reruns.length > 0 ? { reviewReruns: (record.reviewReruns ?? 0) + reruns.length } : undefined;
}

export function specifyReview(state: PullState): RecordPatch | undefined {
  const { config, contents, record, pull, reviewResult: last } = state;
  if (pull.state !== "open" || contents.doubts.length > 0) return undefined;
  const trusted = isTrustedByRole(state, commandStateOf(record.ledger));
  // Consent renews only a review that waited for it.
  const isRenewed = trusted && !record.review?.trusted && last?.awaitsConsent && last.id === record.review?.id;
  const reviewReruns = isRenewed ? (record.reviewReruns ?? 0) + 1 : record.reviewReruns;
  const { values, ignore } = config.review;
  const wanted = { base: contents.comparison.mergeBase, head: pull.head, values, ignore };
  const id = createHash("sha256")
    .update(JSON.stringify([wanted, reviewReruns]))
    .digest("hex")
    .slice(0, 16);
  return { reviewReruns, review: record.review?.id === id ? record.review : { id, ...wanted, trusted } };
}

/** Undefined while git can't say what is to be reviewed. */
export const currentSpec = ({ contents, record }: PullState): ReviewSpec | undefined =>
  contents.doubts.length > 0 ? undefined : record.review;

export function showReview(state: PullState, result: ReviewResult | undefined): Contribution & { report: CheckReport } {
  const { record, contents } = state;
  const check = { name: REVIEW_CHECK, runId: record.review?.id };
  const pending = (title: string, summary: string): CheckReport => ({ ...check, state: "in_progress", title, summary });
  const held = result?.waitsFor ?? (contents.lacksRoom ? contents.doubts : undefined);
  if (held) return { blockers: result ? held : [], report: pending("Waiting for disk space", problemList(held)) };
  if (!result) {
    return {
      blockers: [
        { cause: `Waiting for \`${REVIEW_CHECK}\`.`, remedy: "Nothing to do unless it hangs.", justWaits: true },
      ],
      report: pending("Reviewing", "Rendering and comparing the manifests."),
    };
  }

  const { blockers, acknowledgedBy } = judgeReview(state, result.findings, record.ledger);
  const acknowledged =
    acknowledgedBy.length > 0 &&
    `Acknowledged by ${listed(acknowledgedBy.map(plain))}${blockers.length > 0 ? ", as it was then" : ""}.`;
  return {
    blockers,
    status: result.status && paragraphs(result.status, acknowledged),
    report: {
      ...check,
      state: blockers.length > 0 ? "failure" : result.headline ? "neutral" : "success",
      title: result.headline || "No findings",
      summary: paragraphs(problemList(blockers), acknowledged, result.summary),
      annotations: result.annotations,
    },
  };
}

export function planReview(state: AssessedState, result: ReviewResult | undefined): FeaturePlan<{ type: "recheck" }> {
  const spec = currentSpec(state);
  const stopsWaiting = spec && !result && !spec.unattended;
  return {
    ...(stopsWaiting && { patch: { review: { ...spec, unattended: true } }, effects: [{ type: "recheck" }] }),
    checks: [showReview(state, result).report],
    // `/ack-review` covers only findings that were on show when it was typed.
    settled: { shownReview: result && !result.waitsFor ? shownFindings(state, result) : undefined },
  };
}

function shownFindings({ record, pull, contributions }: AssessedState, { findings }: ReviewResult) {
  const ids = unique([
    ...findings.flatMap(({ id, grant }) => [id, ...(grant ? [grant] : [])]),
    ...contributions.flatMap(({ acknowledgeable = [] }) => acknowledgeable),
  ]);
  const shown = record.shownReview;
  return { ids, at: shown && ids.every((id) => shown.ids.includes(id)) ? shown.at : pull.readAt, head: pull.head };
}
