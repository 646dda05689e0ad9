import type { Commit } from "./git/store.ts";
import type { Hub } from "./hub.ts";
import { type Account, type App, branchesOf, type CheckRun, type CheckSuite, type Repo, timestamp } from "./model.ts";
import { suiteState, suitesOn } from "./rules/checks.ts";
import { runView, suiteView } from "./views/checks.ts";

export function newSuite(hub: Hub, repo: Repo, app: App, commit: Commit): CheckSuite {
  const branch = branchesOf(repo, commit.sha)[0]?.name ?? null;
  const suite = { id: hub.nextId(), repo, app, commit, branch, runs: [], createdAt: timestamp() };
  repo.suites.set(commit.sha, [...suitesOn(repo, commit.sha), suite]);
  return suite;
}

export const suiteFor = (hub: Hub, repo: Repo, app: App, commit: Commit): CheckSuite =>
  suitesOn(repo, commit.sha).find((suite) => suite.app === app) ?? newSuite(hub, repo, app, commit);

export function newRun(hub: Hub, suite: CheckSuite, name: string): CheckRun {
  const run: CheckRun = {
    id: hub.nextId(),
    suite,
    name,
    status: "queued",
    conclusion: null,
    startedAt: timestamp(),
    completedAt: null,
    detailsUrl: null,
    externalId: "",
    output: { title: null, summary: null, text: null },
    annotations: [],
  };
  suite.runs.push(run);
  suite.repo.checkRuns.set(String(run.id), run);
  return run;
}

export function conclude(run: CheckRun, conclusion: string, completedAt = timestamp()): void {
  Object.assign(run, { status: "completed", conclusion, completedAt });
}

export function announceRun(hub: Hub, run: CheckRun, action: string, sender: Account): void {
  hub.emit(run.suite.repo, "check_run", sender, () => ({ action, check_run: runView(run) }));
}

export function announceSuite(hub: Hub, suite: CheckSuite, action: string, sender: Account): void {
  hub.emit(suite.repo, "check_suite", sender, () => ({ action, check_suite: suiteView(suite) }));
}

/** Announces finished runs of one suite, and the suite if they were its last. */
export function announceCompleted(hub: Hub, runs: CheckRun[], sender: Account): void {
  for (const run of runs) {
    run.lag = hub.faults.lag("checks");
    announceRun(hub, run, "completed", sender);
  }
  const suite = runs[0]?.suite;
  if (suite && suiteState(suite).status === "completed") announceSuite(hub, suite, "completed", sender);
}
