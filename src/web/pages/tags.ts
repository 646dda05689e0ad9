// The tags that were pushed lately, with their jobs.
import type { Context } from "hono";
import { html } from "hono/html";
import { runId } from "../../policy/runs/planner.ts";
import { type Build, type PushJob, PushStore } from "../../store/pushes.ts";
import type { RepoEnv, Site } from "../site.ts";
import { page } from "./layout.ts";
import { badge, commit, empty, heading, rows, sentence, when } from "./parts.ts";
import { runBadge, runState } from "./run-badges.ts";

const TITLE = "Tags";

function noteOn({ tag, jobs, isTip }: Build): string | undefined {
  if (!isTip) return "It has been moved or deleted since.";
  if (tag?.obstacle === "configuration")
    return "No job started, because the configuration wasn't valid. Correct that, then delete the tag and push it again.";
  return jobs.find(({ cancel }) => cancel)?.cancel?.replace("this check", "a job's check on GitHub");
}

export async function tagsPage(context: Context<RepoEnv>, site: Site): Promise<Response> {
  const repo = context.get("repo");
  const record = await new PushStore(site.redis).record(repo);
  const jobBadge = async ({ run, ended, shown }: PushJob) => {
    if (shown !== "started" && (!ended || ended === "cancelled")) return badge("idle", `${run.name}: Not started`);
    // Only the run's record tells a failure from a run that couldn't finish, and it expires before the job's.
    const state = await runState(site, repo, runId(run));
    return runBadge(repo, runId(run), state === "broken" ? state : (ended ?? state), run.name);
  };
  const items = (record?.builds ?? []).toReversed().flatMap((build) => {
    if (!build.tag) return [];
    const note = noteOn(build);
    return html`<div class="grow"><p class="title">${build.branch}</p>
      <p class="meta"><span>${commit(build.sha)}</span><span>pushed ${when(build.tag.pushedAtMs / 1000)}</span></p>
      ${note && html`<p class="muted">${sentence(note)}</p>`}<div class="attempts">${build.jobs.map(jobBadge)}</div></div>`;
  });
  const none = empty("No tags have started jobs", "Give a job `on: tag` and push a tag, and its runs appear here.");
  return page(context, site, {
    title: TITLE,
    repo,
    section: "tags",
    body: [heading(TITLE), items.length > 0 ? rows(items) : none],
  });
}
