import { z } from "zod";
import { conclude } from "../checks.ts";
import { ApiError } from "../errors.ts";
import { commitAt } from "../git/refs.ts";
import type { CheckRun, WorkflowRun } from "../model.ts";
import { byId, control, counted, created, input, ok, type RepoCall, repoRoute, wanted } from "../route.ts";
import { need } from "../rules/access.ts";
import { latestRuns, passed } from "../rules/checks.ts";
import { jobView, workflowRunView, workflowState } from "../views/checks.ts";
import { jobsFinished, newWorkflowRun, queueJobs } from "../workflows.ts";
import { conclusion } from "./checks.ts";

const READ = need("read", "actions:read");
const WRITE = need("write", "actions:write");
const MAX_RERUNS = 50;

const runOf = ({ repo, param }: RepoCall): WorkflowRun => byId(repo.workflowRuns, param("run_id"));

function jobOf({ repo, param }: RepoCall) {
  return byId(
    repo.workflowRuns.flatMap((workflow) => workflow.suite.runs.map((job) => ({ id: job.id, workflow, job }))),
    param("job_id"),
  );
}

function rerun({ hub }: RepoCall, workflow: WorkflowRun, chosen: (run: CheckRun) => boolean) {
  if (workflowState(workflow).status !== "completed") throw new ApiError(403, "This workflow is already running");
  const latest = latestRuns(workflow.suite.runs);
  const names = workflow.held ?? latest.filter(chosen).map((run) => run.name);
  if (names.length === 0 || workflow.attempt > MAX_RERUNS)
    throw new ApiError(403, "This workflow run cannot be retried");
  workflow.held = undefined;
  workflow.suite.conclusion = undefined;
  workflow.attempt++;
  // The new attempt replaces every job of a name, so a namesake that isn't rerun is carried over.
  for (const run of latest)
    if (names.includes(run.name) && !chosen(run))
      workflow.suite.runs.push({ ...run, id: hub.nextId(), attempt: workflow.attempt });
  queueJobs(hub, workflow, names);
  return created({});
}

export const actionsRoutes = [
  repoRoute("GET /actions/runs", READ, (call) => {
    const runs = call.repo.workflowRuns.filter(
      (run) =>
        wanted(call, "head_sha", run.suite.commit.sha) &&
        wanted(call, "check_suite_id", run.suite.id) &&
        wanted(call, "event", run.event) &&
        wanted(call, "status", ...Object.values(workflowState(run))) &&
        wanted(call, "branch", workflowRunView(run).head_branch),
    );
    return counted(call, "workflow_runs", runs.reverse(), workflowRunView);
  }),
  repoRoute("GET /actions/runs/{run_id}", READ, (call) => ok(workflowRunView(runOf(call)))),
  repoRoute("GET /actions/runs/{run_id}/jobs", READ, (call) => {
    const workflow = runOf(call);
    const latest = latestRuns(workflow.suite.runs);
    const jobs = workflow.suite.runs.filter((run) => call.query("filter") === "all" || latest.includes(run));
    return counted(call, "jobs", jobs, (job) => jobView(workflow, job));
  }),
  repoRoute("GET /actions/jobs/{job_id}", READ, (call) => ok(jobView(jobOf(call).workflow, jobOf(call).job))),
  repoRoute("POST /actions/runs/{run_id}/rerun", WRITE, (call) => rerun(call, runOf(call), () => true)),
  repoRoute("POST /actions/runs/{run_id}/rerun-failed-jobs", WRITE, (call) =>
    rerun(call, runOf(call), (run) => !passed(run)),
  ),
  repoRoute("POST /actions/jobs/{job_id}/rerun", WRITE, (call) => {
    const { workflow, job } = jobOf(call);
    return rerun(call, workflow, (run) => run.name === job.name && (run === job || run.attempt !== job.attempt));
  }),
  repoRoute("POST /actions/runs/{run_id}/cancel", WRITE, (call) => {
    const workflow = runOf(call);
    const unfinished = workflow.suite.runs.filter((run) => !run.conclusion);
    if (unfinished.length === 0) throw new ApiError(409, "Cannot cancel a workflow run that is completed.");
    for (const run of unfinished) conclude(run, "cancelled");
    jobsFinished(call.hub, workflow, unfinished);
    return { status: 202, json: {} };
  }),
  repoRoute("POST /actions/runs/{run_id}/approve", WRITE, (call) => {
    const workflow = runOf(call);
    const names = workflow.held;
    if (workflowRunView(workflow).head_repository.id === call.repo.id)
      throw new ApiError(403, "This run is not from a fork pull request");
    if (!names) throw new ApiError(403, "This run is not waiting for approval");
    workflow.held = undefined;
    queueJobs(call.hub, workflow, names);
    return created({});
  }),
];

const workflowSchema = z.strictObject({
  head_sha: z.string(),
  name: z.string().min(1),
  event: z.string().default("pull_request"),
  held: z.boolean().default(false),
  jobs: z.array(z.strictObject({ name: z.string().min(1), conclusion: conclusion.nullish() })),
  conclusion: z.union([conclusion, z.literal("startup_failure")]).optional(),
});

const runnerSchema = z.strictObject({
  delayMs: z.int().min(0).max(86_400_000).default(0),
  failing: z.array(z.string()).default([]),
});

export const actionsControls = [
  control("PUT /repos/{owner}/{repo}/runner", (call) => {
    call.repo.runner = input(call, runnerSchema);
    return ok(call.repo.runner);
  }),
  control("POST /repos/{owner}/{repo}/workflow-runs", async (call) => {
    const { hub, repo } = call;
    const { head_sha, name, event, held, jobs, conclusion } = input(call, workflowSchema);
    const names = jobs.map((job) => job.name);
    const path = `.github/workflows/${name}.yml`;
    const workflow = newWorkflowRun(hub, repo, await commitAt(repo, head_sha), { name, path, event });
    if (held) workflow.held = names;
    const runs = held ? [] : queueJobs(hub, workflow, names);
    workflow.suite.conclusion = conclusion;
    for (const [index, run] of runs.entries()) {
      const result = jobs[index]?.conclusion;
      if (result) conclude(run, result);
    }
    jobsFinished(
      hub,
      workflow,
      runs.filter((run) => run.conclusion),
    );
    return created({ ...workflowRunView(workflow), jobs: runs.map((job) => jobView(workflow, job)) });
  }),
  control("PATCH /repos/{owner}/{repo}/jobs/{job_id}", (call) => {
    const { workflow, job } = jobOf(call);
    if (job.conclusion) throw new ApiError(409, "This job has finished. Rerun it to get a new one.");
    conclude(job, input(call, z.strictObject({ conclusion })).conclusion);
    jobsFinished(call.hub, workflow, [job]);
    return ok(jobView(workflow, job));
  }),
];
