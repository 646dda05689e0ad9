// A repository's open pull requests, with what blocks each.
import type { Context } from "hono";
import { html } from "hono/html";
import { repoPath } from "../../config/page-urls.ts";
import type { Overview } from "../../policy/overview.ts";
import type { RepoEnv, Site } from "../site.ts";
import { page } from "./layout.ts";
import { empty, heading, paged, rows, withQuery } from "./parts.ts";
import { BADGES, groupOf, type PullBadge, pullRow } from "./pull-row.ts";

const TITLE = "Pull requests";
const FILTERS = ["ready", "merging", "blocked", "draft"] as const;

function matching(pulls: Overview[], query: string): Overview[] {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return pulls.filter(({ number, title, author, baseBranch, labels }) => {
    const text = [`#${number}`, title, author, baseBranch, ...labels].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

export async function pullsPage(context: Context<RepoEnv>, site: Site): Promise<Response> {
  const repo = context.get("repo");
  const frame = { title: TITLE, repo, section: "pulls" } as const;
  const all = await site.overviews.openPulls(repo);
  if (all.length === 0) {
    const text = "Open one on GitHub, and it appears here with whatever stands between it and the merge.";
    return page(context, site, { ...frame, body: [heading(TITLE), empty("No open pull requests", text)] });
  }

  const query = (context.req.query("q") ?? "").slice(0, 200);
  const chosen = FILTERS.find((each) => each === context.req.query("state"));
  const found = matching(all, query);
  const inState = (state: PullBadge | undefined) => (state ? found.filter((pull) => groupOf(pull) === state) : found);
  const { shown, pager } = paged(context, inState(chosen));

  const filters = [undefined, ...FILTERS].map(
    (state) =>
      html`<a href="${withQuery(context, { state: state ?? "", page: "" })}"${state === chosen && html` aria-current="true"`}>${state ? BADGES[state][1] : "All"} <span>${inState(state).length}</span></a>`,
  );
  const tools = html`<div class="tools"><nav class="filters" aria-label="Filter by state">${filters}</nav>
    <form role="search">${chosen && html`<input type="hidden" name="state" value="${chosen}">`}
      <input type="search" name="q" value="${query}" aria-label="Search pull requests" placeholder="Title, author or label">
      <button class="button">Search</button></form></div>`;
  const list =
    shown.length > 0
      ? rows(shown.map((pull) => pullRow(repo, pull)))
      : empty(
          "Nothing matches",
          "Try fewer words, or another state.",
          html`<a class="button" href="${repoPath(repo)}">Show all</a>`,
        );
  return page(context, site, {
    ...frame,
    body: [heading(TITLE), html`<div class="section">${tools}${list}${pager}</div>`],
  });
}
