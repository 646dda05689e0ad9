import { announceCompleted, announceRun, announceSuite, conclude, newRun, newSuite } from "./checks.ts";
import type { Commit } from "./git/store.ts";
import type { Hub } from "./hub.ts";
import type { CheckRun, Repo, WorkflowRun } from "./model.ts";
import { workflowRunView, workflowState } from "./views/checks.ts";

const actionsBot = (hub: Hub) => hub.account("github-actions[bot]");

function announceWorkflow(hub: Hub, workflow: WorkflowRun, action: string): void {
  hub.emit(workflow.suite.repo, "workflow_run", actionsBot(hub), () => ({
    action,
    workflow: null,
    workflow_run: workflowRunView(workflow),
  }));
}

export function newWorkflowRun(
  hub: Hub,
  repo: Repo,
  commit: Commit,
  fields: Pick<WorkflowRun, "name" | "path" | "event">,
): WorkflowRun {
  const suite = newSuite(hub, repo, hub.appNamed("github-actions"), commit);
  const workflowId = repo.workflowRuns.find((run) => run.path === fields.path)?.workflowId ?? hub.nextId();
  const workflow = { ...fields, id: hub.nextId(), workflowId, suite, attempt: 1 };
  repo.workflowRuns.push(workflow);
  return workflow;
}

export function queueJobs(hub: Hub, workflow: WorkflowRun, names: string[]): CheckRun[] {
  const runs = names.map((name) => Object.assign(newRun(hub, workflow.suite, name), { attempt: workflow.attempt }));
  for (const run of runs) announceRun(hub, run, "created", actionsBot(hub));
  announceWorkflow(hub, workflow, "requested");
  if (workflow.automatic) setTimeout(() => finish(hub, workflow, runs), workflow.suite.repo.runner?.delayMs).unref();
  return runs;
}

function finish(hub: Hub, workflow: WorkflowRun, jobs: CheckRun[]): void {
  const runs = jobs.filter((run) => !run.conclusion);
  for (const run of runs) conclude(run, workflow.suite.repo.runner?.failing.includes(run.name) ? "failure" : "success");
  if (runs.length > 0) jobsFinished(hub, workflow, runs);
}

export function jobsFinished(hub: Hub, workflow: WorkflowRun, runs: CheckRun[]): void {
  const { suite, held } = workflow;
  announceCompleted(hub, runs, actionsBot(hub));
  if (workflowState(workflow).status !== "completed") return;
  if (suite.runs.length === 0 && !held) announceSuite(hub, suite, "completed", actionsBot(hub));
  announceWorkflow(hub, workflow, "completed");
}
