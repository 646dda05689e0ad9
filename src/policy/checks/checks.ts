import type { Config } from "../../config/schema.ts";
import { unique } from "../../lib/collections.ts";
import { forTheAuthor, type Problem } from "../../lib/problem.ts";
import { matchesName } from "../../lib/text/patterns.ts";
import { listed, quoted } from "../../lib/text/words.ts";
import type { CheckState, ExternalCheck } from "../facts.ts";
import { type RunView, runProblem, stateOf, type Waiver } from "../runs/planner.ts";
import { dependsOnBase, predates } from "./other-bases.ts";
import { PART_OF_THE_GATE } from "./own-checks.ts";
import { ACTIONS_APP, isHeld, latestAttempts } from "./standing-checks.ts";

export interface CheckResult {
  name: string;
  state: CheckState;
  /** Changes when the check is run again. */
  attemptId: string;
  optional?: boolean;
  /** Set where there is more to say than "look at its log". Several checks can share a problem. */
  problem?: Problem;
  run?: RunView;
  external?: ExternalCheck;
  /** Pending for want of a result, with nothing known to be running. */
  isAwaited?: boolean;
}

export type JudgedCheck = CheckResult & { counts: boolean; waiver?: Waiver };

function wholeRunProblem({ name, state, workflowRun, isWholeRun }: ExternalCheck): Problem | undefined {
  if (!isWholeRun || !workflowRun) return undefined;
  const workflow = `The workflow ${quoted(name)}`;
  if (isHeld(workflowRun))
    return {
      cause: `${workflow} is waiting for approval.`,
      remedy: "Someone with write access can `/ok-to-test`.",
      liftedBy: { asked: "writers" },
    };
  if (state !== "failed") return undefined;
  const link = { label: "The run", url: workflowRun.url };
  return workflowRun.conclusion === "cancelled"
    ? { cause: `${workflow} was cancelled.`, remedy: "`/retest` runs it again.", link }
    : {
        cause: `${workflow} failed outside its jobs, as it does when its file is invalid.`,
        remedy: "Push a fix, or `/retest` if the fault was GitHub's.",
        link,
      };
}

/** What makes a result older than the pull request's present base. */
interface BaseHistory {
  /** When the base branch last changed. */
  retargetedAt?: number;
  /** When the pull request was opened, if its head has been proposed for another base too. */
  joinedAt?: number;
}

function testedOtherBase(check: ExternalCheck, { retargetedAt, joinedAt }: BaseHistory): boolean {
  if (check.state !== "passed" || !dependsOnBase(check)) return false;
  if (retargetedAt !== undefined) return (check.startedAt ?? 0) <= retargetedAt;
  return joinedAt !== undefined && predates(check, joinedAt);
}

function rivalsProblem(checks: ExternalCheck[]): Problem {
  const rivals = checks.flatMap(({ rivals = [] }) => rivals);
  const names = listed(unique(checks.map(({ name }) => quoted(name))), "and", 30);
  const pulls = listed(unique(rivals.map(({ number }) => `pull request ${number}`)), "or");
  const afresh = rivals.some(({ closedAt }) => closedAt === undefined)
    ? "Give each base a branch and a commit of its own, or close the other and start that CI afresh."
    : "Start that CI afresh, or push.";
  return {
    cause: `${names} may have run for ${pulls}, which proposed the same head for another base branch.`,
    remedy: `${afresh} An admin can \`/override\` a check that the base doesn't affect.`,
  };
}

function externalResults(
  checks: readonly ExternalCheck[],
  waivers: Waiver[],
  history: BaseHistory,
  ignored: string[],
): CheckResult[] {
  const latest = latestAttempts(checks);
  const isWaived = ({ name }: ExternalCheck) => waivers.some(({ check }) => check === name);
  const outdated = latest.filter((check) => !isWaived(check) && testedOtherBase(check, history));
  const when = history.retargetedAt === undefined ? "for another base branch" : "before the base branch changed";
  const about = (names: string[]) => ({
    cause: `${listed(unique(names).map(quoted), "and", 30)} ran ${when}.`,
    remedy:
      "Start CI afresh: push, `/rebase`, or close and reopen the pull request. An admin can `/override` a check that the base doesn't affect.",
  });
  const shared = about(outdated.map(({ name }) => name).filter((name) => !matchesName(ignored, name)));
  const doubted = latest.filter((check) => check.rivals && !isWaived(check) && !outdated.includes(check));
  const sharedDoubt = rivalsProblem(doubted.filter(({ name }) => !matchesName(ignored, name)));
  return latest.map((external): CheckResult => {
    const { name, state } = external;
    const result = { name, attemptId: String(external.attempt), external };
    if (isWaived(external)) return { ...result, state: "passed" };
    if (doubted.includes(external)) {
      const problem = matchesName(ignored, name) ? rivalsProblem([external]) : sharedDoubt;
      return { ...result, state: "pending", problem, isAwaited: true };
    }
    if (!outdated.includes(external)) return { ...result, state, problem: wholeRunProblem(external) };
    const problem = matchesName(ignored, name) ? about([name]) : shared;
    return { ...result, state: "pending", problem, isAwaited: true };
  });
}

export const isFromActions = ({ external }: CheckResult): boolean => external?.source.startsWith(ACTIONS_APP) ?? false;

/** Whether the check holds the gate while it is failed or pending. */
const counts = ({ name, optional }: CheckResult, required: string[], ignored: string[]): boolean =>
  required.includes(name) || !(optional || matchesName(ignored, name));

/** Failed and pending checks block unless optional or ignored. Required checks also block while absent. */
export function checkProblems(results: readonly CheckResult[], required: string[], ignored: string[]): Problem[] {
  const counted = results.filter((check) => counts(check, required, ignored));
  const plainly = (state: CheckState) =>
    counted.filter((check) => check.state === state && !check.problem).map(({ name }) => name);
  const absent = required.filter((name) => !PART_OF_THE_GATE.includes(name) && !results.some((c) => c.name === name));

  const about = (names: string[], cause: (names: string) => string, remedy: string): Problem[] =>
    names.length > 0 ? [{ cause: cause(listed(unique(names).map(quoted), "and", 30)), remedy }] : [];
  const waits = [
    ...about(plainly("pending"), (names) => `Waiting for ${names}.`, "Nothing to do unless it hangs."),
    ...about(
      absent,
      (names) => `No result yet from required ${names}.`,
      "If none comes, start that CI, or correct the name in `merge.requiredChecks` or the branch's protection.",
    ),
  ];
  return [
    ...unique(
      counted.flatMap(({ problem, state }) => (problem && state === "failed" ? forTheAuthor(problem) : problem) ?? []),
    ),
    ...about(
      plainly("failed"),
      (names) => `${names} failed.`,
      "Push a fix, or run it again: `/retest` does that for GitHub Actions.",
    ).map(forTheAuthor),
    ...waits.map((problem): Problem => ({ ...problem, justWaits: true })),
  ];
}

export interface CheckFacts extends BaseHistory {
  checks: ExternalCheck[];
  runs: RunView[];
  /** Required by the configuration, or by the branch's protection and rules. */
  requiredChecks: string[];
  waivers: Waiver[];
  /** Required jobs that their path filters leave out of this pull request. */
  notApplicable: string[];
  /** Other CI's checks that are expected and haven't reported. */
  awaited?: CheckResult[];
  /** In shadow mode, the jobs that Slipway would have run. */
  jobsNotRun?: { check: string; hasStandIn: boolean }[];
}

/** Slipway's runs and other CI's checks as one list. */
export function judgeChecks(facts: CheckFacts, config: Config): JudgedCheck[] {
  const { checks, runs, requiredChecks, waivers, notApplicable, awaited = [] } = facts;
  const external = externalResults(checks, waivers, facts, config.merge.ignoreChecks);
  const present = [...runs.map(runResult), ...external, ...awaited];
  const excused = [...notApplicable, ...waivers.map(({ check }) => check)]
    .filter((name) => !present.some((check) => check.name === name))
    .map((name): CheckResult => ({ name, state: "passed", attemptId: "" }));
  const all = [...present, ...excused];
  // If a job counts, so do the jobs that it needs.
  const counted = new Set(all.filter((check) => counts(check, requiredChecks, config.merge.ignoreChecks)));
  for (const { run } of counted)
    for (const needed of all.filter((check) => check.run && run?.definition.needs.includes(check.name)))
      counted.add(needed);
  return all.map((check) => ({
    ...check,
    counts: counted.has(check),
    waiver: waivers.findLast((each) => each.check === check.name),
  }));
}

const runResult = (run: RunView): CheckResult => ({
  name: run.definition.check,
  state: stateOf(run),
  attemptId: run.id ?? "",
  optional: run.definition.optional || run.definition.rehearsal,
  problem: runProblem(run),
  run,
});
