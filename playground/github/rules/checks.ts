import { type CheckRun, type CheckSuite, lags, type Repo, type RequiredCheck, type Status } from "../model.ts";

const lastOfEach = <T>(items: T[], key: (item: T) => string): T[] => [
  ...new Map(items.map((item) => [key(item), item])).values(),
];

export const suitesOn = (repo: Repo, sha: string): CheckSuite[] => repo.suites.get(sha) ?? [];

export const runsOn = (repo: Repo, sha: string): CheckRun[] => suitesOn(repo, sha).flatMap((suite) => suite.runs);

/** The last run of each key, with the jobs of the same name that started in the same attempt. */
function lastWithNamesakes(runs: CheckRun[], key: (run: CheckRun) => string): CheckRun[] {
  const last = new Map(runs.map((run) => [key(run), run]));
  return runs.filter((run) => {
    const latest = last.get(key(run));
    return (
      run === latest || (run.attempt !== undefined && run.attempt === latest?.attempt && run.suite === latest.suite)
    );
  });
}

/** A run supersedes those of the same name in its own suite only. */
export const latestRuns = (runs: CheckRun[]): CheckRun[] =>
  lastWithNamesakes(runs, (run) => `${run.suite.id} ${run.name}`);

export const latestStatuses = (repo: Repo, sha: string): Status[] =>
  lastOfEach(
    repo.statuses.filter((status) => status.sha === sha),
    (status) => status.context.toLowerCase(),
  );

export const passed = (run: CheckRun): boolean => ["success", "neutral", "skipped"].includes(run.conclusion ?? "");

const WORST_FIRST = ["action_required", "failure", "timed_out", "cancelled", "stale", "success", "neutral"];

function summarize(runs: CheckRun[]): { status: string; conclusion: string | null } {
  if (runs.every((run) => run.status === "queued")) return { status: "queued", conclusion: null };
  if (runs.some((run) => run.status !== "completed")) return { status: "in_progress", conclusion: null };
  const conclusion = WORST_FIRST.find((worst) => runs.some((run) => run.conclusion === worst));
  return { status: "completed", conclusion: conclusion ?? "neutral" };
}

export function suiteState({ runs, conclusion }: CheckSuite): ReturnType<typeof summarize> {
  const latest = latestRuns(runs);
  return conclusion && latest.every((run) => run.conclusion) ? { status: "completed", conclusion } : summarize(latest);
}

export interface Result {
  context: string;
  appId: number | undefined;
  state: "success" | "pending" | "failure";
  lagging: boolean;
}

/** Check runs and statuses alike, the latest of each. */
export function resultsOn(repo: Repo, sha: string): Result[] {
  const runs = runsOn(repo, sha).sort((a, b) => a.id - b.id);
  return [
    ...lastWithNamesakes(runs, (run) => `${run.suite.app.id} ${run.name}`).map(
      (run): Result => ({
        context: run.name,
        appId: run.suite.app.id,
        state: passed(run) ? "success" : run.conclusion ? "failure" : "pending",
        lagging: lags(run),
      }),
    ),
    ...latestStatuses(repo, sha).map(
      ({ context, creator, state, lag }): Result => ({
        context,
        appId: creator.app?.id,
        state: state === "success" || state === "pending" ? state : "failure",
        lagging: lags({ lag }),
      }),
    ),
  ];
}

export function unmetCheck(results: Result[], { context, app_id }: RequiredCheck): string | undefined {
  const mine = results.filter((result) => result.context === context && (app_id === null || result.appId === app_id));
  if (mine.some((result) => result.lagging)) return `Required status check "${context}" is expected.`;
  const states = mine.map((result) => result.state);
  const state = states.includes("failure") ? "failing" : states.includes("pending") ? "in progress" : "expected";
  return states.length > 0 && state === "expected" ? undefined : `Required status check "${context}" is ${state}.`;
}
