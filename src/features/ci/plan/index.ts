import { runPath } from "../../../config/page-urls.ts";
import { code, paragraphs, plain } from "../../../lib/text/markdown.ts";
import { latestOwn, notNeeded, REVIEW_CHECK } from "../../../policy/checks/own-checks.ts";
import type { WorkflowRun } from "../../../policy/facts.ts";
import type { Contribution } from "../../../policy/gate.ts";
import { offerRef } from "../../../policy/regenerate.ts";
import { NO_FAILURES, withFailures } from "../../../policy/runs/failures.ts";
import type { FlakeCounts } from "../../../policy/runs/flakes.ts";
import { runAgain } from "../../../policy/runs/planner.ts";
import { askedAfter } from "../../../policy/runs/pull-runs.ts";
import { resultUrls } from "../../../policy/runs/result-urls.ts";
import { hasConsentToRun } from "../../../policy/trust.ts";
import type { InboxEvent } from "../../../store/pull-record.ts";
import type { FeaturePlan } from "../../shared/feature.ts";
import { runReport, waiverText } from "../../shared/plan/run-reports.ts";
import { runsAreUnknown, waiversOf } from "../../shared/plan/run-specs.ts";
import { type AssessedState, type PullState, type RecordPatch, urlOf } from "../../shared/plan/state.ts";
import { driftComment, failuresComment, retestsText } from "./comments.ts";
import { type AutoRetest, planRetest } from "./retest.ts";

declare module "../../../store/pull-record.ts" {
  interface PullRecord {
    /** Held runs of GitHub Actions that Slipway has already asked to start. */
    releasedWorkflows?: number[];
    /** What became of the ref that holds `/regenerate`'s commit for the author to pull. */
    regenerate?: { ref: "offered" | "removed" };
  }
}

export type CiEffect = AutoRetest | { type: "release-workflows"; runs: WorkflowRun[] } | { type: "remove-offer" };

export function takeReruns({ record }: PullState, news: { events: InboxEvent[]; wasRetargeted: boolean }): RecordPatch {
  let { runs, waivers } = record;
  for (const rerun of news.events.filter((event) => event.type === "rerun")) {
    runs = runAgain(runs, ({ sha, check }) => sha === rerun.sha && (rerun.check ?? check) === check);
    waivers = waivers?.filter(({ sha, check }) => sha !== rerun.sha || check !== rerun.check);
  }
  if (!news.wasRetargeted) return { runs, waivers };
  // Earlier requests and waivers were given for another base, which may have other jobs with other Secrets.
  const { retargetedAt = 0 } = record.heads;
  const requests = record.requests && askedAfter(record.requests, retargetedAt);
  return { runs, requests, waivers: waivers?.filter(({ at = 0 }) => at > retargetedAt) };
}

export const testingSection = (state: PullState): Contribution => ({
  blockers: [],
  status: paragraphs(
    retestsText(state),
    ...waiversOf(state)
      .filter(({ kind }) => kind !== "skip")
      .slice(0, 30)
      .map((waiver) => `${code(waiver.check)}: ${plain(waiverText(waiver))}.`),
  ),
});

export function planCi(state: AssessedState, flakes: FlakeCounts): FeaturePlan<CiEffect> {
  const reviewOf = (crd: string) =>
    state.reviewResult?.summary.includes(crd) ? latestOwn(state.own, state.pull.number, REVIEW_CHECK)?.url : undefined;
  const checks = [
    ...state.runs.map((run) =>
      runReport(run, run.outcome?.results && resultUrls(state.settings, run.outcome.results), reviewOf),
    ),
    ...state.notApplicable.map((name) => notNeeded(name, "No changed file matches its `paths`.")),
  ];
  const retest = planRetest(state);
  if (retest || !state.record.active) return { checks, ...retest };
  return { checks, ...planComments(state, flakes), ...planHeldWorkflows(state) };
}

function planComments(state: AssessedState, flakes: FlakeCounts): FeaturePlan {
  if (runsAreUnknown(state)) return {};
  const { record, pull, config, assessment, own, runs } = state;
  const generators = runs.filter(
    ({ definition, waiver }) => definition.kind === "codegen" && !definition.rehearsal && !waiver,
  );
  const drift = driftComment(state, generators);
  const failures = withFailures(record.failures ?? NO_FAILURES, assessment.checks, {
    head: pull.head,
    urlOf: ({ name, run }) =>
      (run?.id && urlOf(state, runPath(state.ref, run.id))) || latestOwn(own, pull.number, name)?.url,
    willRetest: assessment.lacksOnlyChecks && (record.retests?.used ?? 0) < config.retest.auto,
  });
  return {
    patch: { failures },
    comments: [
      ...(drift === "unknown" ? [] : [{ topic: "drift", comment: drift } as const]),
      { topic: "failures", comment: failuresComment(pull, failures, flakes, retestsText(state)) },
    ],
  };
}

/** Actions' runs get the repository's own permissions, so only consent to this exact version releases them. */
function planHeldWorkflows(state: AssessedState): FeaturePlan<CiEffect> {
  if (!hasConsentToRun(state, state.commandState)) return {};
  const held = state.workflowRuns.filter(({ conclusion }) => conclusion === "action_required");
  const runs = held.filter(({ id }) => !state.record.releasedWorkflows?.includes(id));
  return {
    effects: runs.length > 0 ? [{ type: "release-workflows", runs }] : [],
    settled: { releasedWorkflows: held.map(({ id }) => id) },
  };
}

export function planClosedCi({ record, thread, pull }: PullState): FeaturePlan<CiEffect> {
  // Where the record was lost, Slipway's reply still tells of the ref.
  const isOffered = record.regenerate
    ? record.regenerate.ref === "offered"
    : thread.own.some(({ body }) => body.includes(offerRef(pull.number)));
  return { comments: [{ topic: "drift", comment: undefined }], effects: isOffered ? [{ type: "remove-offer" }] : [] };
}
