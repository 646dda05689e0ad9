import { unique } from "../../../../lib/collections.ts";
import type { RepoRef } from "../../../../lib/pull-ref.ts";
import { fingerprintFor } from "../../../../policy/runs/planner.ts";
import type { ScheduleRecord } from "../../../../store/schedules.ts";

const HOUR_MS = 3_600_000;

/** A new prompt if the configuration is to be read again. `versions` is by lower-cased `owner/repo`. */
export function sweepPrompt(
  { owner, repo }: RepoRef,
  synced: ScheduleRecord["synced"],
  versions: Map<string, string>,
  nowMs: number,
): string | undefined {
  const { sources = [], atMs = 0, prompts = {} } = synced ?? {};
  // Unlike a file that hasn't changed, one that is absent costs quota each time.
  if (sources.length === 0 && nowMs - atMs < HOUR_MS) return undefined;
  const names = unique([`${owner}/${repo}`.toLowerCase(), `${owner.toLowerCase()}/.github`, ...sources]);
  // Nothing tells of a push to an extended file outside the installation, so that is read every hour.
  const hour = sources.some((name) => !versions.has(name)) && Math.floor(nowMs / HOUR_MS);
  const prompt = fingerprintFor([hour, ...names.map((name) => versions.get(name))]);
  return prompt === prompts.sweep ? undefined : prompt;
}
