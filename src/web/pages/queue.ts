import type { Context } from "hono";
import { html } from "hono/html";
import { unique } from "../../lib/collections.ts";
import type { RepoRef } from "../../lib/pull-ref.ts";
import { listed, plural, quoted } from "../../lib/text/words.ts";
import type { BranchRecord, Freeze, MergeQueueEntry, QueueView } from "../../store/merge-queue-record.ts";
import { MergeQueueStore } from "../../store/merge-queues.ts";
import type { RepoEnv, Site } from "../site.ts";
import { candidateRow } from "./candidates.ts";
import { page } from "./layout.ts";
import { badge, empty, type Html, heading, nothing, notice, paged, rows, section, sentence, when } from "./parts.ts";
import { pullLink } from "./pull-row.ts";

const TITLE = "Merge queue";

/** A view's `place` is rounded far back in the queue, but views are stored in their exact order. */
function lineOf(queueEntries: MergeQueueEntry[], state: BranchRecord | undefined) {
  const order = new Map(Object.keys(state?.views ?? {}).map((key, index) => [key, index]));
  const rank = ({ key }: MergeQueueEntry) => order.get(key) ?? order.size;
  return queueEntries
    .filter(({ key }) => !state?.done[key] && !state?.plan.landed.includes(key))
    .sort((a, b) => rank(a) - rank(b))
    .map((queueEntry, index) => ({ queueEntry, place: index + 1, view: state?.views[queueEntry.key] }));
}

function progressBadge(view: QueueView | undefined, freeze: Freeze | undefined): Html {
  if (!view) return badge("idle", "Joining");
  if (view.conflicts) return badge("warn", "Set aside");
  if (freeze) return badge("warn", "Frozen");
  return view.testing ? badge("busy", "Testing") : badge("idle", "Waiting");
}

function placeRow(
  repo: RepoRef,
  { queueEntry, place, view }: ReturnType<typeof lineOf>[number],
  freeze: Freeze | undefined,
): Html {
  const { number, title, method, since, priority } = queueEntry;
  const minutes = freeze || view?.conflicts ? undefined : view?.minutes;
  return html`<span class="place"><span class="unseen">Place </span>${place}</span><div class="grow">
    <div class="spread"><p>${pullLink({ ...repo, number }, title)}</p>${progressBadge(view, freeze)}</div>
    <p class="meta"><span>${method} · joined ${when(since / 1000)}${minutes !== undefined && html` · <b>lands in about ${plural(minutes, "minute")}</b>`}</span>
      ${priority && html`<span class="tag">priority</span>`}</p>
    ${view?.conflicts && html`<p class="muted">${sentence(`It conflicts with a pull request ahead of it in ${listed(view.conflicts.map(quoted))}.`)}</p>`}
  </div>`;
}

/** A freeze that was recalled from GitHub has no time. */
const freezeNotice = ({ by, at, reason }: Freeze): Html =>
  notice(
    by ? "warn" : "bad",
    html`<p><b>${by ? `${by} froze this queue` : "Slipway halted this queue"}${at > 0 && html` ${when(at)}`}</b>${reason && html`: ${sentence(reason)}`}</p>
      <p>Nothing lands until a maintainer comments <code>/thaw</code>.</p>`,
  );

export async function queuePage(context: Context<RepoEnv>, site: Site): Promise<Response> {
  const repo = context.get("repo");
  const store = new MergeQueueStore(site.redis);
  const [record, queueEntries, pulls] = await Promise.all([
    store.record(repo),
    store.queueEntries(repo),
    site.overviews.openPulls(repo),
  ]);
  const states = record?.branches ?? [];
  // A frozen queue may be empty, so every branch that a pull request aims at is looked at.
  const branches = unique([
    ...states.map(({ branch }) => branch),
    ...[...queueEntries, ...pulls].map(({ baseBranch }) => baseBranch),
  ]).sort();
  const freezes = await Promise.all(branches.map((branch) => store.freeze(repo, branch)));

  const sectionOf = async (branch: string, index: number) => {
    const freeze = freezes[index];
    const state = states.find((each) => each.branch === branch);
    const ofBranch = queueEntries.filter(({ baseBranch }) => baseBranch === branch);
    const line = lineOf(ofBranch, state);
    if (line.length === 0 && !freeze) return undefined;
    const { shown, pager } = paged(context, line, `page-${branch}`);
    const candidates = await Promise.all(state?.candidates.map((each) => candidateRow(site, repo, each)) ?? []);
    const columns = html`<div class="columns">
      <div class="section"><h3>In line</h3>${rows(shown.map((entry) => placeRow(repo, entry, freeze)))}${pager}</div>
      <div class="section"><h3>Candidates</h3>${candidates.length > 0 ? rows(candidates) : nothing("No candidate is under test.")}</div>
    </div>`;
    return section(
      html`Into <code>${branch}</code>`,
      [freeze && freezeNotice(freeze), line.length > 0 && columns],
      line.length,
    );
  };
  const sections = (await Promise.all(branches.map(sectionOf))).filter((each) => each !== undefined);
  const body = [
    heading(TITLE, "Pull requests are tested together, on top of their base branch, before they land."),
    sections.length > 0
      ? sections
      : empty(
          "Nothing is queued",
          "With `merge.queue` set in `.github/slipway.yml`, a pull request joins once nothing blocks it and someone comments `/merge`.",
        ),
  ];
  return page(context, site, { title: TITLE, repo, section: "queue", body });
}
