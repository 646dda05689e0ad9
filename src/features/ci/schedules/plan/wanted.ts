// Which jobs the configuration schedules, on which branches.

import { expandMatrix, type JobConfig } from "../../../../config/jobs.ts";
import type { Config } from "../../../../config/schema.ts";
import type { Timing } from "../../../../config/triggers.ts";
import { matchesRef } from "../../../../lib/text/patterns.ts";
import { fieldsAt } from "../../../../manifests/manifest.ts";
import { fingerprintFor } from "../../../../policy/runs/planner.ts";
import type { Schedule } from "../../../../store/schedules.ts";
import { isOwnBranch } from "../../plan/push-builds.ts";

export type WantedSchedule = Pick<Schedule, "id" | "job" | "branch" | "timing">;

const isScheduled = (job: JobConfig | undefined): boolean => job?.on.includes("schedule") ?? false;

/** How far the schedules may reach, which spares most repositories a listing of their branches. */
export function reachOf({ jobs, fragments, branches }: Config): "none" | "default-branch" | "any-branch" {
  const scheduled = Object.values(jobs).filter(isScheduled);
  const isNamed = scheduled.some((job) => job.branches.some((pattern) => pattern !== "*"));
  // A fragment can bring the trigger or the branches.
  const changesFragments = Object.values(branches).some((override) => override.fragments);
  const mayInherit =
    scheduled.length > 0 || Object.values(fragments).some(({ on }) => [on].flat().includes("schedule"));
  const isOverridden = Object.values(branches)
    .flatMap((override) => Object.entries(fieldsAt(override.jobs)))
    .some(([name, job]) => {
      const { on, use, branches: named } = fieldsAt(job);
      return (
        (use !== undefined && mayInherit) ||
        [on].flat().includes("schedule") ||
        (named !== undefined && isScheduled(jobs[name]))
      );
    });
  return isNamed || isOverridden || changesFragments ? "any-branch" : scheduled.length > 0 ? "default-branch" : "none";
}

export interface Place {
  repoId: number;
  branch: string;
  isDefault: boolean;
}

/** An interval's offset comes from names alone, so that it outlives Redis and spreads a repository's jobs out. */
function timingOf({ cron, every = 0 }: JobConfig, seed: object): Timing {
  if (cron) return { cron };
  return { everyMs: every * 1000, offsetMs: (Number.parseInt(fingerprintFor(seed).slice(0, 12), 16) % every) * 1000 };
}

/** `config` has the branch's overrides, and `general` has none. */
export function schedulesOn({ repoId, branch, isDefault }: Place, config: Config, general: Config): WantedSchedule[] {
  if (isOwnBranch(branch) && !isDefault) return [];
  return Object.entries(config.jobs).flatMap(([group, job]) => {
    if (!isScheduled(job) || matchesRef(job.skipBranches, branch)) return [];
    // `*` names no branch, since a bot's branch holds code that nobody has read. An override names its own.
    const named = job.branches.filter((pattern) => pattern !== "*");
    const isImplied = job.branches.includes("*") && (isDefault || !isScheduled(general.jobs[group]));
    if (!isImplied && !matchesRef(named, branch)) return [];
    const timing = timingOf(job, [repoId, group, branch]);
    return expandMatrix(group, job).map(({ name }) => ({
      id: fingerprintFor([name, branch]),
      job: name,
      branch,
      timing,
    }));
  });
}
