// The merge queue's candidates, on its own page and on each member's.
import { html } from "hono/html";
import { pullPath } from "../../config/page-urls.ts";
import type { PullRef, RepoRef } from "../../lib/pull-ref.ts";
import { runId } from "../../policy/runs/planner.ts";
import type { Candidate } from "../../store/merge-queue-record.ts";
import { MergeQueueStore } from "../../store/merge-queues.ts";
import { STATES } from "../run/summary.ts";
import type { Site } from "../site.ts";
import { badge, commit, type Html, when } from "./parts.ts";
import { runBadge, runState } from "./run-badges.ts";

export async function candidateRow(site: Site, repo: RepoRef, candidate: Candidate): Promise<Html> {
  const { members, runs, startedAtMs, refusal } = candidate;
  const ended = refusal ? "failed" : candidate.ended;
  const runLinks = await Promise.all(
    runs.map(async (run) =>
      runBadge(repo, runId(run), await runState(site, repo, runId(run)), run.check.replace(/^slipway\/(job\/)?/, "")),
    ),
  );
  return html`<div class="grow">
    <div class="spread"><p><b>Candidate</b> ${commit(candidate.commit)}</p>${ended ? badge(...STATES[ended]) : badge("busy", "Under test")}</div>
    <p class="meta">${members.map(({ number, title }) => html`<a href="${pullPath({ ...repo, number })}" title="${title}">#${number}</a>`)}
      <span>${startedAtMs ? html`started ${when(startedAtMs / 1000)}` : "being pushed"}</span></p>
    ${refusal && html`<p>GitHub refused it: ${refusal}</p>`}
    <p class="attempts">${runLinks.length > 0 ? runLinks : html`<span class="meta">Slipway runs no jobs of its own on it.</span>`}</p>
  </div>`;
}

export async function candidatesWith(site: Site, pull: PullRef): Promise<Html[]> {
  const all = (await new MergeQueueStore(site.redis).record(pull))?.branches.flatMap(({ candidates }) => candidates);
  const own = all?.filter(({ members }) => members.some(({ number }) => number === pull.number)) ?? [];
  return Promise.all(own.map((candidate) => candidateRow(site, pull, candidate)));
}
