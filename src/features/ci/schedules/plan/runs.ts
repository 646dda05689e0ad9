// What ticks and results mean for a schedule. Pure changes to the record.
import { uniqueBy } from "../../../../lib/collections.ts";
import type { RunDefinition } from "../../../../policy/runs/definitions.ts";
import { fingerprintFor, hasPassed, runId, type WantedRun } from "../../../../policy/runs/planner.ts";
import type { RunOutcome } from "../../../../policy/runs/types.ts";
import type { PastRun, Schedule, ScheduleRecord } from "../../../../store/schedules.ts";
import { readyRuns, withAllNeeds } from "../../plan/push-builds.ts";
import { type Ending, failureText, type Links, recoveryText, titleOf } from "./wording.ts";

/** Marks the new ticks as dealt with, and gives the schedules that are to start. One that is still running skips its tick. */
export function takeTicks(schedules: Schedule[], ticks: Map<string, number>): Schedule[] {
  return schedules.filter((schedule) => {
    const dueAtMs = ticks.get(schedule.id) ?? 0;
    if (dueAtMs <= (schedule.tickedAtMs ?? 0)) return false;
    schedule.tickedAtMs = dueAtMs;
    return !schedule.current;
  });
}

/** Schedules that start together share the runs that they need. */
export function startRun(schedule: Schedule, definitions: RunDefinition[], isPublic: boolean, nowMs: number): void {
  const own = definitions.filter(({ kind, key, repeats }) => kind === "job" && key === schedule.job && !repeats);
  const jobs = withAllNeeds(definitions, own).map((definition) => {
    const context = {
      trigger: "schedule",
      baseBranch: schedule.branch,
      baseSha: definition.sha,
      isPublic,
      writesCache: true,
    } as const;
    return { run: { ...definition, context, fingerprint: fingerprintFor([definition, context, nowMs]), attempt: 1 } };
  });
  if (jobs.length > 0) schedule.current = { dueAtMs: schedule.tickedAtMs ?? nowMs, jobs };
}

export const wantedRunsOf = ({ schedules }: ScheduleRecord): WantedRun[] =>
  uniqueBy(
    schedules.flatMap(({ current }) => (current ? readyRuns(current) : [])),
    runId,
  );

function resultOf(outcome: RunOutcome, hasCluster: boolean): PastRun["result"] {
  if (outcome.kind === "exited") return hasPassed(outcome) ? "passed" : "failed";
  const isNoVerdict = !hasCluster || outcome.isOutage || outcome.reason === "lost";
  return isNoVerdict ? "broken" : "failed";
}

export interface Results {
  outcomes: Record<string, RunOutcome>;
  hasCluster: boolean;
  nowMs: number;
  linksFor(schedule: Schedule, run: WantedRun): Links;
}

/** Gives the run for the history once the job has ended, or a job that it needs hasn't passed. */
export function takeResults(
  schedule: Schedule,
  { outcomes, hasCluster, nowMs, linksFor }: Results,
): PastRun | undefined {
  const { current } = schedule;
  if (!current) return undefined;
  for (const [index, job] of current.jobs.entries()) {
    const { run } = job;
    const outcome = outcomes[runId(run)];
    if (!outcome) continue;
    const result = resultOf(outcome, hasCluster);
    if (result === "passed" && index > 0) {
      job.ended = "passed";
      continue;
    }
    const ending = { run, outcome, nowMs, links: linksFor(schedule, run) };
    const title = titleOf(schedule, ending);
    schedule.last = { runId: runId(run), sha: run.sha, dueAtMs: current.dueAtMs, endedAtMs: nowMs, result, title };
    schedule.current = undefined;
    if (result !== "broken") judge(schedule, result, ending);
    return schedule.last;
  }
  return undefined;
}

function judge(schedule: Schedule, verdict: "passed" | "failed", ending: Ending): void {
  const { failures, owed } = schedule;
  if (verdict === "failed") {
    schedule.failures = { count: (failures?.count ?? 0) + 1, sinceMs: failures?.sinceMs ?? ending.nowMs };
    schedule.owed = {
      body: failureText(schedule, schedule.failures, ending),
      isNewFailure: !failures || owed?.isNewFailure,
    };
  } else if (schedule.verdict !== "passed") {
    // Without an earlier verdict too, since the issue may be older than this Redis's data.
    schedule.owed = { body: recoveryText(schedule, ending) };
    schedule.failures = undefined;
  }
  schedule.verdict = verdict;
}
