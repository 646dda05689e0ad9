import { type CheckRun, type CheckSuite, nodeId, pullsAt, type Repo, type Status, type WorkflowRun } from "../model.ts";
import { latestRuns, suiteState } from "../rules/checks.ts";
import { appView, urls, userView } from "./accounts.ts";
import { simpleCommitView } from "./commits.ts";
import { pullUrl } from "./pulls.ts";
import { repoView } from "./repos.ts";

/** A fork's pull requests are left out, as on GitHub. */
function pullsOf({ repo, commit }: CheckSuite) {
  const side = (ref: string, sha: string) => ({ ref, sha, repo: { id: repo.id, url: repo.url, name: repo.name } });
  return pullsAt(repo, commit.sha)
    .filter((pr) => pr.pull.headRepo === repo && !pr.closedAt)
    .map((pr) => ({
      id: pr.pull.id,
      number: pr.number,
      url: pullUrl(pr),
      head: side(pr.pull.headRef, commit.sha),
      base: side(pr.pull.baseRef, pr.pull.baseSha),
    }));
}

const suiteUrl = ({ repo, id }: CheckSuite): string => `${repo.url}/check-suites/${id}`;
const updatedAt = (suite: CheckSuite): string =>
  suite.runs
    .map((run) => run.completedAt ?? run.startedAt)
    .sort()
    .at(-1) ?? suite.createdAt;

const simpleSuiteView = (suite: CheckSuite) => ({
  id: suite.id,
  node_id: nodeId("CS", suite.id),
  url: suiteUrl(suite),
  head_branch: suite.branch,
  head_sha: suite.commit.sha,
  before: suite.commit.parents[0] ?? null,
  after: suite.commit.sha,
  ...suiteState(suite),
  app: appView(suite.app),
  pull_requests: pullsOf(suite),
  created_at: suite.createdAt,
  updated_at: updatedAt(suite),
});

export const suiteView = (suite: CheckSuite) => ({
  ...simpleSuiteView(suite),
  head_commit: simpleCommitView(suite.commit),
  latest_check_runs_count: latestRuns(suite.runs).length,
  check_runs_url: `${suiteUrl(suite)}/check-runs`,
});

const runUrl = (run: CheckRun): string => `${run.suite.repo.url}/check-runs/${run.id}`;

const progressView = (run: CheckRun) => ({
  id: run.id,
  node_id: nodeId("CR", run.id),
  name: run.name,
  head_sha: run.suite.commit.sha,
  status: run.status,
  conclusion: run.conclusion,
  started_at: run.startedAt,
  completed_at: run.completedAt,
  html_url: `${run.suite.repo.htmlUrl}/runs/${run.id}`,
});

export const runView = (run: CheckRun) => ({
  ...progressView(run),
  url: runUrl(run),
  external_id: run.externalId,
  details_url: run.detailsUrl ?? appView(run.suite.app).external_url,
  output: { ...run.output, annotations_count: run.annotations.length, annotations_url: `${runUrl(run)}/annotations` },
  check_suite: simpleSuiteView(run.suite),
  app: appView(run.suite.app),
  pull_requests: pullsOf(run.suite),
});

export const statusView = (repo: Repo, status: Status) => ({
  id: status.id,
  node_id: nodeId("SC", status.id),
  url: `${repo.url}/statuses/${status.sha}`,
  avatar_url: userView(status.creator).avatar_url,
  state: status.state,
  context: status.context,
  description: status.description,
  target_url: status.targetUrl,
  created_at: status.createdAt,
  updated_at: status.createdAt,
});

export const workflowState = (run: WorkflowRun) =>
  run.held ? { status: "completed", conclusion: "action_required" } : suiteState(run.suite);

export function workflowRunView(run: WorkflowRun) {
  const { suite } = run;
  const { repo, commit } = suite;
  const url = `${repo.url}/actions/runs/${run.id}`;
  const pushed = run.automatic && run.event !== "pull_request";
  const source = pushed ? undefined : pullsAt(repo, commit.sha).at(-1)?.pull;
  const actor = userView((source?.headRepo ?? repo).owner);
  return {
    id: run.id,
    node_id: nodeId("WFR", run.id),
    name: run.name,
    display_title: run.name,
    path: run.path,
    event: run.event,
    ...workflowState(run),
    workflow_id: run.workflowId,
    check_suite_id: suite.id,
    run_number: repo.workflowRuns.filter((other) => other.workflowId === run.workflowId && other.id <= run.id).length,
    check_suite_node_id: nodeId("CS", suite.id),
    run_attempt: run.attempt,
    run_started_at: suite.createdAt,
    previous_attempt_url: run.attempt > 1 ? `${url}/attempts/${run.attempt - 1}` : null,
    actor,
    triggering_actor: actor,
    head_sha: commit.sha,
    head_branch: source?.headRef ?? suite.branch,
    head_commit: simpleCommitView(commit),
    repository: repoView(repo),
    head_repository: repoView(source?.headRepo ?? repo),
    pull_requests: pullsOf(suite),
    created_at: suite.createdAt,
    updated_at: updatedAt(suite),
    url,
    html_url: `${repo.htmlUrl}/actions/runs/${run.id}`,
    check_suite_url: suiteUrl(suite),
    workflow_url: `${repo.url}/actions/workflows/${run.workflowId}`,
    ...urls(url, { jobs: "jobs", logs: "logs", cancel: "cancel", rerun: "rerun", artifacts: "artifacts" }),
  };
}

export const jobView = ({ id, name, suite }: WorkflowRun, job: CheckRun) => ({
  ...progressView(job),
  run_id: id,
  run_attempt: job.attempt,
  workflow_name: name,
  head_branch: suite.branch,
  created_at: job.startedAt,
  url: `${suite.repo.url}/actions/jobs/${job.id}`,
  run_url: `${suite.repo.url}/actions/runs/${id}`,
  check_run_url: runUrl(job),
  steps: [],
  labels: [],
  runner_id: null,
  runner_name: null,
  runner_group_id: null,
  runner_group_name: null,
});
