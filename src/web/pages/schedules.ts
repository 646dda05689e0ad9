// A repository's scheduled jobs, and the recent runs of each.
import type { Context } from "hono";
import { html } from "hono/html";
import { schedulePath } from "../../config/page-urls.ts";
import { nextTickMs, type Timing } from "../../config/triggers.ts";
import type { RepoRef } from "../../lib/pull-ref.ts";
import { lengthOfTime, plural } from "../../lib/text/words.ts";
import { runId } from "../../policy/runs/planner.ts";
import { KEPT_RUNS, type PastRun, type Schedule, type ScheduleRecord, ScheduleStore } from "../../store/schedules.ts";
import type { RepoEnv, Site } from "../site.ts";
import { notFoundPage, page } from "./layout.ts";
import {
  badge,
  type Content,
  commit,
  empty,
  heading,
  nothing,
  notice,
  outsideLink,
  paged,
  rows,
  section,
  sentence,
  when,
} from "./parts.ts";
import { runBadge, unfinishedStates } from "./run-badges.ts";

const TITLE = "Schedules";

type StateOf = Awaited<ReturnType<typeof unfinishedStates>>;

const timingText = (timing: Timing): Content =>
  "cron" in timing ? html`<code>${timing.cron}</code> UTC` : `every ${lengthOfTime(timing.everyMs / 1000)}`;

function particulars(
  { settings }: Site,
  { owner, repo }: RepoRef,
  { branch, timing, failures, issue }: Schedule,
): Content {
  const issueUrl = `${settings.github.webUrl}/${owner}/${repo}/issues/${issue}`;
  return html`<span>on <code>${branch}</code></span><span>${timingText(timing)}</span>
    <span>next ${when(nextTickMs(timing, Date.now()) / 1000)}</span>
    ${failures && failures.count > 1 && html`<span>${failures.count} failures in a row</span>`}
    ${failures && issue && outsideLink(`Issue #${issue}`, issueUrl)}`;
}

/** Leads to a job that it needs for as long as that runs. */
function currentBadge(repo: RepoRef, { job, current }: Schedule, stateOf: StateOf): Content {
  const runs = current?.jobs.filter(({ ended }) => !ended).map(({ run }) => run) ?? [];
  const run = runs.find((each) => stateOf(runId(each)) === "running") ?? runs.at(-1);
  return run && runBadge(repo, runId(run), stateOf(runId(run)), run.key === job ? undefined : run.name);
}

const notices = ({ synced }: ScheduleRecord): Content => [
  synced?.isBroken &&
    notice(
      "warn",
      html`<p>${sentence("The configuration isn't valid, so no scheduled job starts. `slipway config check` says why.")}</p>`,
    ),
  synced?.leftOut
    ? notice(
        "warn",
        html`<p>This repository is over its limit by ${plural(synced.leftOut, "schedule")}, which won't run. Schedule fewer jobs or branches.</p>`,
      )
    : undefined,
];

export async function schedulesPage(context: Context<RepoEnv>, site: Site): Promise<Response> {
  const repo = context.get("repo");
  const [record = { schedules: [] }, stateOf] = await Promise.all([
    new ScheduleStore(site.redis).record(repo),
    unfinishedStates(site, repo),
  ]);
  const query = (context.req.query("q") ?? "").slice(0, 200);
  const words = query.toLowerCase().split(/\s+/);
  const found = record.schedules
    .filter(({ job, branch }) => words.every((word) => `${job} ${branch}`.toLowerCase().includes(word)))
    .sort((a, b) => Number(!a.failures) - Number(!b.failures) || a.job.localeCompare(b.job));
  const { shown, pager } = paged(context, found);
  const items = shown.map((schedule) => {
    const { id, job, last } = schedule;
    return html`<div class="state result">${last ? runBadge(repo, last.runId, last.result) : badge("idle", "No result")}</div>
      <div class="grow"><a class="title" href="${schedulePath(repo, id)}">${job}</a>
      <p class="meta">${particulars(site, repo, schedule)}</p></div>${currentBadge(repo, schedule, stateOf)}`;
  });
  const failing = record.schedules.filter(({ failures }) => failures).length;
  const list = html`<div class="section"><div class="tools">
    <p class="muted">${plural(record.schedules.length, "schedule")}, ${failing || "none"} failing</p>
    <form role="search"><input type="search" name="q" value="${query}" aria-label="Search schedules" placeholder="Job or branch">
      <button class="button">Search</button></form></div>
    ${items.length > 0 ? rows(items) : nothing("Nothing matches.")}${pager}</div>`;
  const none = empty(
    "No scheduled jobs",
    "A job with `on: schedule`, and `cron` or `every`, appears here with its results.",
  );
  const body = [heading(TITLE), notices(record), record.schedules.length > 0 ? list : none];
  return page(context, site, { title: TITLE, repo, section: "schedules", body });
}

const pastRow = (repo: RepoRef, { runId, result, title, sha, endedAtMs }: PastRun): Content =>
  html`<div class="state result">${runBadge(repo, runId, result)}</div><div class="grow"><p>${sentence(title)}</p>
    <p class="meta"><span>${commit(sha)}</span><span>ended ${when(endedAtMs / 1000)}</span></p></div>`;

export async function schedulePage(context: Context<RepoEnv>, site: Site): Promise<Response> {
  const repo = context.get("repo");
  const store = new ScheduleStore(site.redis);
  const record = await store.record(repo);
  const schedule = record?.schedules.find(({ id }) => id === context.req.param("id"));
  if (!record || !schedule) return notFoundPage(context, site);

  const [history, stateOf] = await Promise.all([store.history(repo, schedule.id), unfinishedStates(site, repo)]);
  const past = history.map((run) => pastRow(repo, run));
  const body = [
    heading(
      schedule.job,
      html`<span class="meta">${particulars(site, repo, schedule)}</span>`,
      currentBadge(repo, schedule, stateOf),
    ),
    notices(record),
    section(
      past.length < KEPT_RUNS ? "Runs" : "Latest runs",
      past.length > 0 ? rows(past) : nothing("No run has ended yet."),
      past.length,
    ),
  ];
  return page(context, site, { title: schedule.job, repo, section: "schedules", body });
}
