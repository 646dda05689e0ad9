// When a Prow job runs, as a job's keys.
import { REGEX } from "../../../lib/text/patterns.ts";
import { asDuration, bare, type Keys } from "./compact.ts";
import { type JobType, LeftOut, type ProwJob } from "./prow-jobs.ts";

/** Prow's expressions match anywhere in a name, so only an anchored one is a plain name. */
function refPattern(expression: string): string {
  const [, name] = /^\^((?:[\w/-]|\\\.)+)\$$/.exec(expression) ?? [];
  return name?.replaceAll("\\.", ".") ?? REGEX + expression;
}

const refPatterns = (expressions: string[]) => bare(expressions.map(refPattern));

function pathsOf({ run_if_changed: included, skip_if_only_changed: excluded }: ProwJob): string | undefined {
  return included ? REGEX + included : excluded ? `!${REGEX}${excluded}` : undefined;
}

const onBranches = (job: ProwJob) => ({
  branches: refPatterns(job.branches),
  skipBranches: refPatterns(job.skip_branches),
});

function ofPresubmit(job: ProwJob, notes: string[]): Keys {
  const paths = job.always_run ? undefined : pathsOf(job);
  const isAutomatic = job.always_run || paths !== undefined;
  if (job.skip_report) notes.push("It reported nothing, and is now an optional check.");
  if (job.run_before_merge && paths) notes.push("It runs in the merge queue only if its paths have changed.");
  const context = job.context ?? job.name;
  return {
    check: context === job.name ? "{{name}}" : context,
    on: isAutomatic ? undefined : job.run_before_merge ? ["manual", "queue"] : "manual",
    ...onBranches(job),
    paths,
    optional: job.optional || job.skip_report || undefined,
  };
}

/** Prow matches `branches` against pushed tags too. A pushed tag changes no file. */
function ofPostsubmit(job: ProwJob, notes: string[]): Keys {
  const paths = pathsOf(job);
  if (job.always_run === false && !paths)
    throw new LeftOut("With `always_run: false` and no paths, no push starts it.");
  if (job.skip_report) notes.push("It reported nothing, and now has a check on the commit.");
  if (job.context && job.context !== job.name) notes.push("Its check is named for the job, not for its `context`.");
  const tags = job.branches.filter((each) => !/^\^?(main|master)\$?$/.test(each));
  if (paths || (job.branches.length > 0 && tags.length === 0)) return { on: "push", ...onBranches(job), paths };
  return { on: ["push", "tag"], ...onBranches(job), tags: refPatterns(tags), skipTags: refPatterns(job.skip_branches) };
}

function ofPeriodic({ cron, interval, minimum_interval: gap }: ProwJob, notes: string[]): Keys {
  const every = interval ?? gap;
  if (gap) notes.push("Its interval is counted from one run's start, where `minimum_interval` counted from its end.");
  if (every) return { on: "schedule", every: asDuration(every) };
  if (!cron) throw new LeftOut("It has neither `cron` nor `interval`.");
  const fields = cron
    .trim()
    .split(/\s+/)
    .map((field) => field.split(",").filter(Boolean).join());
  if (cron.includes("TZ=")) throw new LeftOut("Its `cron` names a time zone, and schedules are in UTC.");
  if (fields[0] === "@every") return { on: "schedule", every: fields[1] };
  // Prow allows a first field for seconds, stray commas, and `?` for `*`.
  return {
    on: "schedule",
    cron: fields
      .slice(fields.length === 6 ? 1 : 0)
      .join(" ")
      .replaceAll("?", "*"),
  };
}

export const TRIGGERS: Record<JobType, (job: ProwJob, notes: string[]) => Keys> = {
  presubmit: ofPresubmit,
  postsubmit: ofPostsubmit,
  periodic: ofPeriodic,
};
