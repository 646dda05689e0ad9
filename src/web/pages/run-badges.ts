// Badges that lead to the runs of schedules, tags and the merge queue.
import { html } from "hono/html";
import { runPath } from "../../config/page-urls.ts";
import type { RepoRef } from "../../lib/pull-ref.ts";
import { pushesOf } from "../../store/pushes.ts";
import { openRunRecords } from "../../store/runs.ts";
import { findRun } from "../run/sources.ts";
import { STATES, stateOf } from "../run/summary.ts";
import type { Site } from "../site.ts";
import { type Html, icon } from "./parts.ts";

/** Tells whether an unfinished run has its pod. */
export async function unfinishedStates(
  { redis }: Site,
  repo: RepoRef,
): Promise<(runId: string) => "running" | "waiting"> {
  const open = await openRunRecords(redis, pushesOf(repo));
  const running = new Set(open.filter(({ state }) => state === "running").map(({ id }) => id));
  return (runId) => (running.has(runId) ? "running" : "waiting");
}

/** As the run's own page has it. */
export async function runState(site: Site, repo: RepoRef, runId: string): Promise<keyof typeof STATES> {
  const run = await findRun(site, pushesOf(repo), runId);
  return run ? stateOf(run) : "waiting";
}

export function runBadge(repo: RepoRef, runId: string, state: keyof typeof STATES, name?: string): Html {
  const [tone, label] = STATES[state];
  return html`<a class="badge ${tone}" href="${runPath(pushesOf(repo), runId)}">${icon(tone)}${name && `${name}: `}${label}</a>`;
}
