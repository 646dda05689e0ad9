// What Slipway would have done in a repository that it only watches, and where the other bot did otherwise.
import type { Context } from "hono";
import { html } from "hono/html";
import type { RepoRef } from "../../lib/pull-ref.ts";
import { lengthOfTime } from "../../lib/text/words.ts";
import { type Deed, type Disagreement, isShadowed } from "../../policy/shadow.ts";
import { MAX_ENTRIES, ShadowStore } from "../../store/shadow.ts";
import type { RepoEnv, Site } from "../site.ts";
import { notFoundPage, page } from "./layout.ts";
import {
  badge,
  type Content,
  commit,
  type Html,
  heading,
  nothing,
  paged,
  rows,
  section,
  sentence,
  when,
} from "./parts.ts";
import { pullLink } from "./pull-row.ts";

const TITLE = "Shadow mode";

function subject(site: Site, repo: RepoRef, { number, title, isIssue }: Deed): Html {
  if (number === 0) return html`<span class="title">A push to <bdi>${title}</bdi></span>`;
  const issue = `${site.settings.github.webUrl}/${repo.owner}/${repo.repo}/issues/${number}`;
  return isIssue
    ? html`<a class="title" href="${issue}"><bdi>${title}</bdi> <span class="muted">#${number}</span></a>`
    : pullLink({ ...repo, number }, title);
}

const deedRow = (site: Site, repo: RepoRef, deed: Deed): Html =>
  html`<div class="grow"><p>Would have ${sentence(deed.text)}</p>
    <p class="meta">${subject(site, repo, deed)}${deed.head && commit(deed.head)}${when(deed.at)}</p></div>`;

function disagreementRow(repo: RepoRef, each: Disagreement, isWatching: boolean): Html {
  const { kind, number, title, head, at, endedAt, summary, reasons } = each;
  const stands = isWatching && endedAt === undefined;
  const state = kind === "merged" ? badge("bad", "Merged") : stands ? badge("warn", "Now") : badge("idle", "Over");
  return html`<div class="state">${state}</div><div class="grow">
    <p>${pullLink({ ...repo, number }, title)}</p><p>${sentence(summary)}</p>
    <ul class="causes">${reasons.map((reason) => html`<li>${sentence(reason)}</li>`)}</ul>
    <p class="meta">${head && commit(head)}<span>${kind !== "merged" && "began "}${when(at)}</span>
      ${endedAt && html`<span>ended ${when(endedAt)}</span>`}</p></div>`;
}

export async function shadowPage(context: Context<RepoEnv>, site: Site): Promise<Response> {
  const repo = context.get("repo");
  const store = new ShadowStore(site.redis);
  const [period, deeds, all] = await Promise.all([store.period(repo), store.deeds(repo), store.disagreements(repo)]);
  const isWatching = isShadowed(site.settings, repo);
  if (!period && !isWatching) return notFoundPage(context, site);

  const list = <Item>(
    title: string,
    parameter: string,
    items: Item[],
    row: (item: Item) => Html,
    none: string,
  ): Content => {
    const { shown, pager } = paged(context, items, parameter);
    const bound = items.length >= MAX_ENTRIES && html`<p class="muted">Only the latest ${MAX_ENTRIES} are kept.</p>`;
    return section(title, items.length > 0 ? [rows(shown.map(row)), pager, bound] : nothing(none), items.length);
  };
  const row = (each: Disagreement) => disagreementRow(repo, each, isWatching);
  const overLast = all.toSorted((a, b) => Number(a.endedAt !== undefined) - Number(b.endedAt !== undefined));
  const real = overLast.filter(({ restsOnOldVotes }) => !restsOnOldVotes);
  const old = overLast.filter(({ restsOnOldVotes }) => restsOnOldVotes);
  const grace = lengthOfTime(site.settings.shadowGraceSeconds);
  const lead = isWatching
    ? html`${period && html`It began ${when(period.since)}. `}A label or a merge that the other bot makes up for within ${grace} is no disagreement. No job is run.`
    : html`It ended${period?.until && html` ${when(period.until)}`}. This is what Slipway noted until then.`;
  const body = [
    heading(TITLE, lead),
    list("Disagreements", "disagreements", real, row, "None. Labels and merges have been as Slipway would have them."),
    old.length > 0 && list("Votes from before Slipway watched", "old", old, row, ""),
    list(
      "What Slipway would have done",
      "page",
      deeds,
      (deed) => deedRow(site, repo, deed),
      "Nothing yet. It appears here when somebody opens a pull request, pushes or comments.",
    ),
  ];
  return page(context, site, { title: TITLE, repo, section: "shadow", body });
}
