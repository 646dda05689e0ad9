// Starts the workflows of a repository whose Actions are on. Their steps are never run.
import type { RefUpdate } from "./git/refs.ts";
import type { Commit } from "./git/store.ts";
import type { Hub } from "./hub.ts";
import { branchesOf, branchTip, type Pull, type Repo } from "./model.ts";
import { jobNames, parseWorkflow, skipsCi, startsOn, type Trigger } from "./workflow-file.ts";
import { jobsFinished, newWorkflowRun, queueJobs } from "./workflows.ts";

/** Does the work just after the write that caused it, so that a reader can come between them. */
function afterwards(hub: Hub, repo: Repo, work: () => Promise<void>): void {
  if (repo.runner) repo.git.exclusively(work).catch((error) => hub.violations.push(`The runner crashed: ${error}`));
}

/** Reads the files at `source`, and reports on `commit`. */
async function start(hub: Hub, repo: Repo, source: string, commit: Commit, branch: string, trigger: Trigger) {
  const { event } = trigger;
  for (const { path, sha, type } of (await repo.git.tree(source)).values()) {
    if (type !== "blob" || !/^\.github\/workflows\/[^/]+\.ya?ml$/.test(path)) continue;
    const file = parseWorkflow((await repo.git.blob(sha)).toString());
    // An invalid file has no triggers to read, and fails on every push.
    if (file ? !startsOn(file, trigger) : event !== "push") continue;
    const run = newWorkflowRun(hub, repo, commit, { name: file?.name ?? path, path, event });
    run.automatic = true;
    if (event !== "pull_request") run.suite.branch = branch;
    if (file) queueJobs(hub, run, jobNames(file));
    else {
      run.suite.conclusion = "failure";
      jobsFinished(hub, run, []);
    }
  }
}

export function startOnPush(hub: Hub, repo: Repo, branch: string, head: Commit, { before }: RefUpdate): void {
  const known = [before ?? [], branchesOf(repo).flatMap(({ name, sha }) => (name === branch ? [] : sha))].flat();
  const since = before ?? branchTip(repo, repo.settings.default_branch) ?? head.sha;
  afterwards(hub, repo, async () => {
    const pushed = [head, ...(await repo.git.log([head.sha, "--not", ...known, "--"]))];
    if (pushed.some(({ message }) => skipsCi(message))) return;
    const paths = (await repo.git.diff(since, head.sha)).map(({ filename }) => filename);
    await start(hub, repo, head.sha, head, branch, { event: "push", branch, paths });
  });
}

export function startOnPull(hub: Hub, { repo, pull }: Pull, action: string): void {
  const { headSha, headRef, baseRef, baseSha, files } = pull;
  afterwards(hub, repo, async () => {
    const head = await repo.git.commit(headSha);
    // The files come from the test merge, so a conflict starts nothing.
    const merge = await repo.git.testMerge(branchTip(repo, baseRef) ?? baseSha, headSha);
    if (!merge || skipsCi(head.message)) return;
    const paths = files.map(({ filename }) => filename);
    await start(hub, repo, merge, head, headRef, { event: "pull_request", action, branch: baseRef, paths });
  });
}

export function startOnGroup(hub: Hub, repo: Repo, branch: string, head: Commit, base: string): void {
  const trigger: Trigger = { event: "merge_group", action: "checks_requested", branch: base, paths: [] };
  afterwards(hub, repo, () => start(hub, repo, head.sha, head, branch, trigger));
}
