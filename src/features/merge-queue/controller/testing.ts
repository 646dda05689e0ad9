// Specifies a candidate's runs, shows them as its checks, and judges it.

import { pageUrl, runPath, sectionPath } from "../../../config/page-urls.ts";
import { compare } from "../../../git/compare.ts";
import { readChecks, showCheck } from "../../../github/checks.ts";
import { type CheckReport, notNeeded, type OwnCheck } from "../../../policy/checks/own-checks.ts";
import { runDefinitions } from "../../../policy/runs/definitions.ts";
import { hasPassed, planRuns, type RunView } from "../../../policy/runs/planner.ts";
import { resultUrls } from "../../../policy/runs/result-urls.ts";
import type { Candidate } from "../../../store/merge-queue-record.ts";
import { PUSHES_NUMBER } from "../../../store/pushes.ts";
import { runReport } from "../../shared/plan/run-reports.ts";
import { type CandidateJudgement, judgeCandidate, planCandidateWork, type Workplan } from "../plan/candidate.ts";
import { reusedReport } from "../plan/wording.ts";
import type { BranchContext } from "./context.ts";

const MAX_PROOFS = 100;
const MAX_DURATIONS = 15;

export async function workFor(
  { mirror, rules, api }: BranchContext,
  { commit, tree, base, members, proofs }: Candidate,
): Promise<Workplan> {
  const pr = String(members.at(-1)?.number);
  const definitions = runDefinitions(rules.config, { sha: commit, pr, namespace: "", ...api.at }, rules.branch);
  const { changedFiles } = definitions.some(({ paths }) => paths)
    ? await compare(mirror, base, commit)
    : { changedFiles: [] };
  return planCandidateWork(rules, definitions, { tree, changedFiles, proofs });
}

const linksOf = ({ settings }: BranchContext, { outcome }: RunView) =>
  outcome?.results && resultUrls(settings, outcome.results);

/** A candidate's check runs use the number that no pull request has, and a tag that no branch's push jobs have. */
export function showOnCandidate(
  { api, settings, ref }: BranchContext,
  { commit, isPublic }: Candidate,
  own: OwnCheck[],
  report: CheckReport,
): Promise<number> {
  const { runId = "" } = report;
  const detailsUrl = pageUrl(settings, runId ? runPath(ref, runId) : sectionPath(ref, "queue"), isPublic);
  return showCheck(api, { number: PUSHES_NUMBER, head: commit }, own, {
    ...report,
    detailsUrl,
    runId: `queue/${runId}`,
  });
}

export async function testCandidate(ctx: BranchContext, candidate: Candidate): Promise<CandidateJudgement> {
  const { api, pulls, flakes, ref, rules, state, record } = ctx;
  const { commit, tree, base, members, isPublic, writesCache, startedAtMs = Date.now() } = candidate;
  const { refusal, clash } = candidate;
  if (refusal) return { verdict: { state: "failed", retests: 0 }, failed: [], awaited: [], refusal, clash };
  const [{ external, own }, { outcomes, outages, waits }, work, flakeCounts] = await Promise.all([
    readChecks(api, commit),
    pulls.runResults(ref),
    workFor(ctx, candidate),
    flakes.recent(ref),
  ]);
  const { runs, views } = planRuns({
    definitions: work.toRun,
    current: candidate.runs,
    outcomes,
    outages,
    waits,
    wants: () => true,
    context: { trigger: "queue", baseBranch: state.branch, baseSha: base, pulls: members, isPublic, writesCache },
  });
  candidate.runs = runs;
  const fresh = views.filter(
    ({ definition, outcome }) =>
      outcome &&
      hasPassed(outcome) &&
      !state.proofs.some((proof) => proof.tree === tree && proof.check === definition.check),
  );
  state.proofs = [...state.proofs, ...fresh.map(({ definition: { check } }) => ({ check, tree }))].slice(-MAX_PROOFS);
  await ctx.save();

  const reports = [
    ...views.map((view) => runReport(view, linksOf(ctx, view))),
    ...work.reused.map(reusedReport),
    ...work.skipped.map((name) => notNeeded(name, "It doesn't apply to this candidate.")),
  ];
  const open: number[] = [];
  for (const report of reports) {
    const id = await showOnCandidate(ctx, candidate, own, report);
    if (report.state === "queued" || report.state === "in_progress") open.push(id);
  }
  candidate.openChecks = open;

  const waitedSeconds = (Date.now() - startedAtMs) / 1000;
  const lastHeardMs = Math.max(startedAtMs, ...external.map(({ changedAt = 0 }) => changedAt * 1000));
  const judgement = judgeCandidate(rules, {
    ...work,
    runs: views,
    external,
    passedOnHead: candidate.passedOnHead,
    expected: candidate.expected,
    memberCount: members.length,
    flakes: flakeCounts,
    waitedSeconds,
    quietSeconds: (Date.now() - lastHeardMs) / 1000,
  });
  const { state: verdict } = judgement.verdict;
  candidate.ended = verdict === "passed" || verdict === "failed" ? verdict : undefined;
  const didWork = views.length + external.length > 0 && work.reused.length + candidate.passedOnHead.length === 0;
  if (verdict === "passed" && didWork && !candidate.timed) {
    candidate.timed = true;
    record.durations = [...record.durations, Math.round(waitedSeconds)].slice(-MAX_DURATIONS);
  }
  await ctx.save();
  return judgement;
}
