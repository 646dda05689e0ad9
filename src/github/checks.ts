// A commit's check runs, statuses and workflow runs.

import { createHash } from "node:crypto";
import { type CheckReport, externalId, latestOwn, type OwnCheck } from "../policy/checks/own-checks.ts";
import { ACTIONS_APP, hasFailed, isSuperseded, wholeRunResults } from "../policy/checks/standing-checks.ts";
import { type CheckState, type ExternalCheck, secondsOf, type WorkflowRun } from "../policy/facts.ts";
import { unlessMissing, unlessStatus } from "./errors.ts";
import { allPages, type RepoApi, secondsIfAny } from "./repo.ts";

export interface CommitChecks {
  external: ExternalCheck[];
  /** Oldest first. */
  own: OwnCheck[];
  workflowRuns: WorkflowRun[];
}

/** The most that GitHub takes in one request. */
const MAX_ANNOTATIONS = 50;
const PASSING = ["success", "neutral", "skipped"];
export const STATUS_SOURCE = "status";

const stateOf = (pending: boolean, result: string | null): CheckState =>
  pending ? "pending" : PASSING.includes(result ?? "") ? "passed" : "failed";

/** Check runs don't tell a rerun from a namesake, or a job from a step's report. Jobs are read only if that matters. */
async function withRunAttempts(api: RepoApi, runs: WorkflowRun[], checks: ExternalCheck[]): Promise<ExternalCheck[]> {
  const unclear = runs.filter((run) => {
    const held = checks.filter(({ workflowRun }) => workflowRun === run);
    const hasNamesakes = new Set(held.map(({ name }) => name)).size < held.length;
    return hasNamesakes || (isSuperseded(run, runs) && held.some(({ state }) => state === "failed"));
  });
  const jobs = new Map(await Promise.all(unclear.map(async (run) => [run, await readJobAttempts(api, run)] as const)));
  return checks.map((check) => {
    if (!check.workflowRun) return check;
    const attempts = jobs.get(check.workflowRun);
    const runAttempt = attempts ? attempts.get(check.attempt) : 1;
    // A rerun tests the same merge commit as the run's first attempt.
    return runAttempt === undefined ? check : { ...check, runAttempt, startedAt: check.workflowRun.createdAt };
  });
}

/** The fields that are read of REST's lists. */
export interface ListedRun extends Record<"conclusion" | "html_url" | "started_at" | "completed_at", string | null> {
  id: number | bigint;
  name: string;
  status: string;
  external_id: string | null;
  output: Record<"title" | "summary", string | null>;
  check_suite: { id: number } | null;
  app: { id: number; slug?: string } | null;
}

interface ListedStatus extends Record<"node_id" | "context" | "state" | "created_at" | "updated_at", string> {
  target_url: string | null;
}

export interface ListedChecks {
  runs: ListedRun[];
  statuses: ListedStatus[];
  workflowRuns: WorkflowRun[] | Promise<WorkflowRun[]>;
}

/** GraphQL gives a status no number, so its attempt is made from the one id that both APIs have. */
export const statusAttempt = ({ node_id }: { node_id: string }): number =>
  createHash("sha256").update(node_id).digest().readUIntBE(0, 6);

/** Reads the lists that aren't `known` already. */
export async function readChecks(api: RepoApi, sha: string, known: Partial<ListedChecks> = {}): Promise<CommitChecks> {
  const { octokit, at, app } = api;
  const listing = Promise.resolve(known.workflowRuns ?? listWorkflowRuns(api, sha));
  listing.catch(() => {});
  const commit = { ...at, ref: sha };
  const { checks, repos } = octokit.rest;
  const [runs, statuses]: [ListedRun[], ListedStatus[]] = await Promise.all([
    known.runs ??
      allPages(async (page) => (await checks.listForRef({ ...commit, filter: "all", ...page })).data.check_runs),
    known.statuses ??
      allPages(async (page) => (await repos.getCombinedStatusForRef({ ...commit, ...page })).data.statuses),
  ]);
  const others = runs.filter((run) => run.app?.id !== app.id);

  const usesActions = others.some((run) => run.app?.slug === ACTIONS_APP);
  // A server can have Actions turned off.
  const workflowRuns = (await (usesActions ? listing : unlessStatus([403, 404], listing))) ?? [];
  const checkRuns = others.map((run): ExternalCheck => {
    const suite = run.check_suite?.id;
    const isActions = run.app?.slug === ACTIONS_APP;
    const workflowRun = isActions ? workflowRuns.find(({ suiteId }) => suiteId === suite) : undefined;
    return {
      name: run.name,
      state: stateOf(run.status !== "completed", run.conclusion),
      // A job's name in two suites is either one workflow started twice, or two workflows that must both pass.
      source: isActions ? `${ACTIONS_APP} ${workflowRun?.workflow ?? suite}` : `app ${run.app?.id}`,
      attempt: Number(run.id),
      url: run.html_url ?? undefined,
      app: run.app?.id,
      skipped: run.conclusion === "skipped",
      cancelled: run.conclusion === "cancelled",
      startedAt: secondsIfAny(run.started_at),
      changedAt: secondsIfAny(run.completed_at ?? run.started_at),
      workflowRun,
    };
  });
  const placed = await withRunAttempts(api, workflowRuns, checkRuns);

  return {
    workflowRuns,
    external: [
      ...placed,
      ...wholeRunResults(workflowRuns, placed),
      ...statuses.map((status) => ({
        name: status.context,
        state: stateOf(status.state === "pending", status.state),
        source: STATUS_SOURCE,
        attempt: statusAttempt(status),
        url: status.target_url ?? undefined,
        startedAt: secondsIfAny(status.created_at),
        changedAt: secondsIfAny(status.updated_at),
      })),
    ],
    own: runs
      .filter((run) => run.app?.id === app.id)
      .map((run) => ({
        id: Number(run.id),
        name: run.name,
        externalId: run.external_id ?? "",
        completed: run.status === "completed",
        state: (run.status === "completed" && run.conclusion) || run.status,
        title: run.output.title ?? "",
        summary: run.output.summary ?? "",
        url: run.html_url ?? undefined,
      }))
      .sort((a, b) => a.id - b.id),
  };
}

/** Shows the report on the head, and gives the check run's id. Writes nothing when it is already shown. */
export async function showCheck(
  { octokit, at }: RepoApi,
  pull: { number: number; head: string },
  own: OwnCheck[],
  { name, state, title, summary, runId, detailsUrl, annotations = [] }: CheckReport,
): Promise<number> {
  const latest = latestOwn(own, pull.number, name);
  const external_id = externalId(pull.number, runId);
  const sameRun = latest?.externalId === external_id;
  if (latest && sameRun && latest.state === state && latest.title === title && latest.summary === summary)
    return latest.id;

  const finished = state !== "queued" && state !== "in_progress";
  const progress = finished ? ({ status: "completed", conclusion: state } as const) : { status: state };
  const marks = annotations
    .slice(0, MAX_ANNOTATIONS)
    .map(({ line, level, ...rest }) => ({ ...rest, start_line: line, end_line: line, annotation_level: level }));
  const fields = {
    ...at,
    name,
    external_id,
    ...(detailsUrl && { details_url: detailsUrl }),
    output: { title, summary, ...(marks.length > 0 && { annotations: marks }) },
    ...progress,
  };
  // GitHub can't reopen a completed check run, and an update appends annotations instead of replacing them.
  if (latest && (!latest.completed || (finished && sameRun && marks.length === 0))) {
    await octokit.rest.checks.update({ ...fields, check_run_id: latest.id });
    return latest.id;
  }
  return Number((await octokit.rest.checks.create({ ...fields, head_sha: pull.head })).data.id);
}

export async function cancelCheck({ octokit, at }: RepoApi, id: number, why: string): Promise<void> {
  const output = { title: "Cancelled", summary: why };
  await unlessMissing(
    octokit.rest.checks.update({ ...at, check_run_id: id, status: "completed", conclusion: "cancelled", output }),
  );
}

export const listWorkflowRuns = ({ octokit, at }: RepoApi, sha: string): Promise<WorkflowRun[]> =>
  allPages(async (page) => {
    const { data } = await octokit.rest.actions.listWorkflowRunsForRepo({ ...at, head_sha: sha, ...page });
    return data.workflow_runs.map((run) => ({
      id: Number(run.id),
      name: run.name ?? `run ${run.id}`,
      workflow: `${run.workflow_id} ${run.event}`,
      branch: run.head_branch,
      suiteId: run.check_suite_id,
      conclusion: run.conclusion,
      event: run.event,
      attempt: run.run_attempt ?? 1,
      createdAt: secondsOf(run.created_at),
      url: run.html_url,
    }));
  });

/** Maps each job's check run id to its attempt. Undefined once the workflow run is deleted. */
async function readJobAttempts({ octokit, at }: RepoApi, { id }: WorkflowRun) {
  const query = { ...at, run_id: id, filter: "all" } as const;
  const jobs = await unlessMissing(
    allPages(async (page) => (await octokit.rest.actions.listJobsForWorkflowRun({ ...query, ...page })).data.jobs),
  );
  return jobs && new Map(jobs.map((job) => [Number(job.check_run_url.split("/").at(-1)), job.run_attempt ?? 1]));
}

/** A run that passed can hold a failed check too, and has no failed jobs to pick. */
export async function rerunWorkflow({ octokit, at }: RepoApi, run: WorkflowRun): Promise<void> {
  const { reRunWorkflow, reRunWorkflowFailedJobs } = octokit.rest.actions;
  await (hasFailed(run) ? reRunWorkflowFailedJobs : reRunWorkflow)({ ...at, run_id: run.id });
}

/** GitHub can approve only a fork's held run. Any other held run has to be rerun. */
export async function releaseWorkflowRun({ octokit, at }: RepoApi, { id }: WorkflowRun): Promise<void> {
  const run = { ...at, run_id: id };
  const approved = await unlessStatus([403, 404], octokit.rest.actions.approveWorkflowRun(run));
  if (!approved) await unlessStatus([403, 404], octokit.rest.actions.reRunWorkflow(run));
}

export async function cancelWorkflowRuns(api: RepoApi, sha: string, branch: string): Promise<void> {
  const runs = await listWorkflowRuns(api, sha);
  for (const { id } of runs.filter((run) => run.branch === branch && run.conclusion === null)) {
    await unlessStatus([403, 404, 409], api.octokit.rest.actions.cancelWorkflowRun({ ...api.at, run_id: id }));
  }
}
