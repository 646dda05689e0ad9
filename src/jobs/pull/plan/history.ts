// Keeps a pull request's history up to date, within bounds.

import type { FeaturePlan } from "../../../features/shared/feature.ts";
import { waiverText } from "../../../features/shared/plan/run-reports.ts";
import type { AssessedState, PullState } from "../../../features/shared/plan/state.ts";
import type { JudgedCheck } from "../../../policy/checks/checks.ts";
import type { Pull } from "../../../policy/facts.ts";
import type { CheckAttempt, CommandRecord, CommitHistory, Overview, PullHistory } from "../../../policy/overview.ts";
import { secondsTaken, stateOf } from "../../../policy/runs/planner.ts";
import { resultOf } from "../../../policy/runs/records.ts";
import { bareOverview, overviewOf } from "./overview.ts";
import type { Write } from "./writes.ts";

const MAX_COMMITS = 15;
const MAX_ATTEMPTS = 150;
const MAX_COMMANDS = 200;

/** A waived check keeps the result that it had, and the waiver follows it. */
function attemptsOf({ name, state, counts, attemptId, run, external, waiver }: JudgedCheck): CheckAttempt[] {
  const check = { name, optional: !counts };
  const { outcome } = run ?? {};
  const attempt: CheckAttempt = {
    ...{ ...check, attemptId, runId: run?.id, url: external?.url },
    state: !waiver ? state : run ? stateOf({ ...run, waiver: undefined }) : (external?.state ?? "pending"),
    seconds: outcome?.kind === "exited" ? Math.round(secondsTaken(outcome)) : undefined,
    isBroken: outcome && resultOf(outcome) === "broken" ? true : undefined,
    excuse: external?.skipped ? "Skipped" : state === "passed" && !(run || external) ? "Not needed" : undefined,
  };
  if (!waiver) return [attempt];
  const waived: CheckAttempt = { ...check, attemptId: "waived", state: "passed", excuse: waiverText(waiver) };
  return attempt.state === "pending" ? [waived] : [attempt, waived];
}

const ended = (attempt: CheckAttempt): CheckAttempt =>
  attempt.state === "pending" ? { ...attempt, state: "cancelled" } : attempt;

function withAttempts(earlier: CheckAttempt[], current: CheckAttempt[]): CheckAttempt[] {
  // A commit status gets a new id for each report, and a run has no id until it starts, so waiting is no attempt.
  const superseded = earlier
    .filter((old) => !current.some(({ name, attemptId }) => name === old.name && attemptId === old.attemptId))
    .filter(({ state, runId }) => state !== "pending" || runId);
  return [...superseded.map(ended), ...current].slice(-MAX_ATTEMPTS);
}

function withCommands(earlier: CommandRecord[], added: CommandRecord[]): CommandRecord[] {
  const all = new Map<string, CommandRecord>();
  for (const command of [...earlier, ...added]) {
    const key = JSON.stringify([command.key, command.typed]);
    const first = all.get(key);
    all.set(key, first ? { ...first, outcome: command.outcome, reason: command.reason } : command);
  }
  return [...all.values()].sort((a, b) => a.at - b.at).slice(-MAX_COMMANDS);
}

/** A closed pull request has no checks to judge. */
interface Standing {
  overview: Overview;
  checks?: JudgedCheck[];
}

export function nextHistory(
  before: PullHistory | undefined,
  { readAt }: Pull,
  { overview, checks }: Standing,
  commands: CommandRecord[],
): PullHistory {
  const commits = before?.commits ?? [];
  const head = commits.find(({ sha }) => sha === overview.head) ?? { sha: overview.head, seenAt: readAt, checks: [] };
  const over = (commit: CommitHistory) => ({ ...commit, checks: withAttempts(commit.checks, []) });
  const current = checks ? { ...head, checks: withAttempts(head.checks, checks.flatMap(attemptsOf)) } : over(head);
  return {
    overview,
    commits: [...commits.filter((commit) => commit !== head).map(over), current].slice(-MAX_COMMITS),
    commands: withCommands(before?.commands ?? [], commands),
  };
}

/** The record holds commands only until they are saved in the history. */
export const planHistory = (
  state: PullState | AssessedState,
  before: PullHistory | undefined,
  progress?: FeaturePlan["progress"],
) => {
  const { pull, record } = state;
  const standing =
    "assessment" in state
      ? { overview: overviewOf(state, progress), checks: state.assessment.checks }
      : { overview: bareOverview(pull) };
  return {
    type: "history",
    before,
    history: nextHistory(before, pull, standing, record.commands ?? []),
    after: { commands: undefined },
  } satisfies Write;
};
