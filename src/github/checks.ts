import type { CheckReport } from "../messages/check-report.ts";
import { ACTIONS_APP } from "../policy/checks.ts";
import { type CheckState, type ExternalCheck, secondsOf } from "../policy/facts.ts";
import { betweenJobs, listWorkflowRuns } from "./actions.ts";
import { unlessMissing } from "./errors.ts";
import { allPages, type RepoApi } from "./repo.ts";

export interface OwnCheck {
  id: number;
  name: string;
  externalId: string;
  completed: boolean;
  state: string;
  title: string;
  summary: string;
  url: string | undefined;
}

export interface CommitChecks {
  external: ExternalCheck[];
  /** Oldest first. */
  own: OwnCheck[];
}

/** All that GitHub takes in one request. */
const MOST_ANNOTATIONS = 50;
const PASSING = ["success", "neutral", "skipped"];

const timeOf = (timestamp: string | null | undefined) => (timestamp ? secondsOf(timestamp) : undefined);

export async function readChecks(api: RepoApi, sha: string): Promise<CommitChecks> {
  const { octokit, at, app } = api;
  const [runs, statuses] = await Promise.all([
    allPages(
      async (page) =>
        (await octokit.rest.checks.listForRef({ ...at, ref: sha, filter: "all", ...page })).data.check_runs,
    ),
    allPages(
      async (page) => (await octokit.rest.repos.getCombinedStatusForRef({ ...at, ref: sha, ...page })).data.statuses,
    ),
  ]);
  const others = runs.filter((run) => run.app?.id !== app.id);

  const actions = others.filter((run) => run.app?.slug === ACTIONS_APP);
  const workflowRuns = actions.length > 0 ? await listWorkflowRuns(api, sha) : [];
  const busySuites = actions.filter(({ status }) => status !== "completed").map((run) => run.check_suite?.id);
  // A job's name in two suites is either one workflow started twice, or two workflows that must both pass.
  const sourceOf = (run: (typeof runs)[number]) =>
    run.app?.slug === ACTIONS_APP
      ? `${ACTIONS_APP} ${workflowRuns.find(({ suiteId }) => suiteId === run.check_suite?.id)?.workflow ?? run.check_suite?.id}`
      : `app ${run.app?.id}`;
  const stateOf = (pending: boolean, result: string | null): CheckState =>
    pending ? "pending" : PASSING.includes(result ?? "") ? "passed" : "failed";

  return {
    external: [
      ...others.map((run) => ({
        name: run.name,
        state: stateOf(run.status !== "completed", run.conclusion),
        source: sourceOf(run),
        attempt: Number(run.id),
        url: run.html_url ?? undefined,
        app: run.app?.id,
        skipped: run.conclusion === "skipped",
        changedAt: timeOf(run.completed_at ?? run.started_at),
      })),
      ...betweenJobs(workflowRuns, busySuites).map((run) => ({
        name: run.name,
        state: "pending" as const,
        source: `${ACTIONS_APP} run ${run.id}`,
        attempt: run.id,
        url: undefined,
      })),
      ...statuses.map((status) => ({
        name: status.context,
        state: stateOf(status.state === "pending", status.state),
        source: "status",
        attempt: Number(status.id),
        url: status.target_url ?? undefined,
        changedAt: timeOf(status.updated_at),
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

// A stored format. Two pull requests can share a head, and each keeps to its own check runs.
const externalId = (number: number, runId?: string) => `v1/${number}/${runId ?? ""}`;

export const latestOwn = (own: OwnCheck[], number: number, name: string): OwnCheck | undefined =>
  own.findLast((check) => check.name === name && check.externalId.startsWith(externalId(number)));

/** Makes the head show this report, and gives the check run's id. Writes nothing when it already does. */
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
    .slice(0, MOST_ANNOTATIONS)
    .map(({ line, level, ...rest }) => ({ ...rest, start_line: line, end_line: line, annotation_level: level }));
  const fields = {
    ...at,
    name,
    external_id,
    ...(detailsUrl && { details_url: detailsUrl }),
    output: { title, summary, ...(marks.length > 0 && { annotations: marks }) },
    ...progress,
  };
  // GitHub can't reopen a completed check run, and adds annotations to those that it has.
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
