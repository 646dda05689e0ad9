// What pushes, re-runs and results mean for a repository's builds. Pure changes to the record.
import { appliesTo, type RunDefinition } from "../../../policy/runs/definitions.ts";
import { fingerprintFor, type WantedRun } from "../../../policy/runs/planner.ts";
import type { Build, Pushed, PushJob, PushRecord } from "../../../store/pushes.ts";

/** How far back the Re-run button works. */
const MAX_BUILDS = 100;
/** Counted apart, so that a busy branch doesn't push the releases out. */
const MAX_TAG_BUILDS = 50;
const MAX_SEEN = 1000;
const MAX_BASES = 20;

/** Slipway's own branches hold code that nobody with write access pushed. */
export const isOwnBranch = (branch: string): boolean => /^(slipway\/|cherry-pick-\d+-to-)/.test(branch);

export const isAbsent = (sha: string): boolean => /^0+$/.test(sha);

const isOpen = ({ jobs }: Build) => jobs.some(({ ended }) => !ended);

export const tipBuild = ({ builds }: PushRecord, branch: string): Build | undefined =>
  builds.find((build) => build.branch === branch && build.isTip && !build.tag);

/** A stored format. A tag can have a branch's name, and no ref's name has a colon. */
export const refKey = ({ branch, tag }: Build): string => (tag ? `tag:${branch}` : branch);

/** An unfinished build passes its comparison bases on to the next build, so that no changed path misses its job. */
export function basesFor(previous: Build | undefined, pushes: Pushed[], tip: string): string[] {
  const inherited = !previous ? [] : previous.sha === tip || isOpen(previous) ? previous.since : [previous.sha];
  const bases = new Set([...inherited, ...pushes.map(({ before }) => before)]);
  return [...bases].filter((sha) => sha !== tip).slice(0, MAX_BASES);
}

/** The branch's push jobs, with all that they need. Without `changedFiles`, every path counts as changed. */
export function dueOnPush(definitions: RunDefinition[], branch: string, changedFiles: string[] | undefined) {
  const isDue = (each: RunDefinition) =>
    each.triggers.includes("push") && (!changedFiles || appliesTo(each, branch, changedFiles));
  return withAllNeeds(definitions, definitions.filter(isDue));
}

export function withAllNeeds(definitions: RunDefinition[], chosen: RunDefinition[]): RunDefinition[] {
  const due = new Set(chosen);
  for (const { needs } of due) for (const other of definitions) if (needs.includes(other.check)) due.add(other);
  return [...due];
}

export function supersede(build: Build, why: string): void {
  build.isTip = false;
  for (const job of build.jobs) if (!job.ended) job.cancel ??= why;
}

/** Makes `sha` the branch's build. A late webhook can add jobs to the build, but changes no existing job. */
export function startBuild(
  record: PushRecord,
  { branch, sha, since }: Pick<Build, "branch" | "sha" | "since">,
  definitions: Omit<WantedRun, "fingerprint" | "attempt">[],
): void {
  const build = tipBuild(record, branch) ?? { branch, sha, since, isTip: true, jobs: [] };
  if (!record.builds.includes(build)) record.builds.push(build);
  build.since = since;
  addJobs(record, build, definitions);
}

export function addJobs(
  record: PushRecord,
  build: Build,
  definitions: Omit<WantedRun, "fingerprint" | "attempt">[],
): void {
  for (const definition of definitions.filter(({ check }) => !build.jobs.some(({ run }) => run.check === check))) {
    const fingerprint = fingerprintFor(definition);
    build.jobs.push({ run: { ...definition, fingerprint, attempt: nextAttempt(record, fingerprint) } });
  }
}

/** A branch can come back to a commit, so one job can be in two builds. */
function nextAttempt({ builds }: PushRecord, fingerprint: string): number {
  const same = builds.flatMap(({ jobs }) => jobs).filter(({ run }) => run.fingerprint === fingerprint);
  return Math.max(0, ...same.map(({ run }) => run.attempt)) + 1;
}

type Jobs = Pick<Build, "jobs">;

const neededBy = ({ jobs }: Jobs, { run }: PushJob) => jobs.filter((other) => run.needs.includes(other.run.check));

/** The checks that have yet to pass before the job may start. */
export const awaitedBy = (build: Jobs, job: PushJob): string[] =>
  neededBy(build, job)
    .filter(({ ended }) => ended !== "passed")
    .map(({ run }) => run.check);

export const hasHopelessNeed = (build: Jobs, job: PushJob): boolean =>
  neededBy(build, job).some(({ ended }) => ended === "failed" || ended === "cancelled");

/** Reruns the jobs, their dependencies that didn't pass, and their dependants that were cancelled. */
export function rerunJobs(record: PushRecord, build: Build, asked: PushJob[]): void {
  const again = new Set(asked.filter(({ ended }) => ended));
  for (const job of again) {
    for (const need of neededBy(build, job)) if (need.ended && need.ended !== "passed") again.add(need);
    for (const other of build.jobs)
      if (other.ended === "cancelled" && neededBy(build, other).includes(job)) again.add(other);
  }
  build.jobs = build.jobs.map((job) =>
    again.has(job) ? { run: { ...job.run, attempt: nextAttempt(record, job.run.fingerprint) } } : job,
  );
}

/** The specs of the jobs that may run now. */
export const readyRuns = (build: Jobs): WantedRun[] =>
  build.jobs.filter((job) => !job.ended && !job.cancel && awaitedBy(build, job).length === 0).map(({ run }) => run);

function recent(builds: Build[]): Build[] {
  const [tags, branches] = [builds.filter(({ tag }) => tag), builds.filter(({ tag }) => !tag)];
  const latest = new Set([...tags.slice(-MAX_TAG_BUILDS), ...branches.slice(-MAX_BUILDS)]);
  return builds.filter((build) => isOpen(build) || latest.has(build));
}

/** The record as it is stored: with the specs for the runs controller, and within its size limits. */
export const tidied = ({ builds, seen }: PushRecord): PushRecord => ({
  builds: recent(builds.filter((build) => build.isTip || build.jobs.length > 0)),
  seen: seen.slice(-MAX_SEEN),
  runs: builds.flatMap(readyRuns),
});
