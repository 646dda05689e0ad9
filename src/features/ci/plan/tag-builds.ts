// What a pushed tag means for a repository's builds. Pure changes to the record.
import type { Config } from "../../../config/schema.ts";
import { matchesRef } from "../../../lib/text/patterns.ts";
import type { RunDefinition } from "../../../policy/runs/definitions.ts";
import type { Build, PushRecord } from "../../../store/pushes.ts";
import { addJobs, withAllNeeds } from "./push-builds.ts";

export const UNREAD_TAG =
  "A bot pushed the tag, and its commit is on neither the default branch nor a protected one. Once you have read that commit, re-run this check to start the job.";

export const tagBuild = ({ builds }: PushRecord, tag: string): Build | undefined =>
  builds.find((build) => build.tag && build.branch === tag && build.isTip);

/** The tag's jobs, with all that they need. `branches` and `paths` say nothing about a tag. */
export function dueOnTag({ jobs }: Config, definitions: RunDefinition[], tag: string): RunDefinition[] {
  const isDue = ({ triggers, group }: RunDefinition) => {
    const { tags = ["*"], skipTags = [] } = jobs[group] ?? {};
    return triggers.includes("tag") && matchesRef(tags, tag) && !matchesRef(skipTags, tag);
  };
  return withAllNeeds(definitions, definitions.filter(isDue));
}

export interface Tagged extends NonNullable<Build["tag"]> {
  name: string;
  sha: string;
  isPublic: boolean;
}

/** An unread commit's jobs are cancelled before they start, so that a person can start them with the Re-run button. */
export function startTagBuild(record: PushRecord, { name, sha, isPublic, ...tag }: Tagged, due: RunDefinition[]): void {
  const build: Build = { branch: name, tag, sha, since: [], isTip: true, jobs: [] };
  const context = { trigger: "tag", baseBranch: name, baseSha: sha, isPublic, writesCache: true } as const;
  addJobs(
    record,
    build,
    due.map((definition) => ({ ...definition, context })),
  );
  if (tag.obstacle === "unread") for (const job of build.jobs) job.cancel = UNREAD_TAG;
  record.builds.push(build);
}
