// The pages that span repositories.
import type { Context } from "hono";
import { html } from "hono/html";
import { repoPath } from "../../config/page-urls.ts";
import { inBatches } from "../../lib/collections.ts";
import type { RepoRef } from "../../lib/pull-ref.ts";
import { hasName, sameName } from "../../lib/text/patterns.ts";
import { plural } from "../../lib/text/words.ts";
import type { Overview } from "../../policy/overview.ts";
import type { Viewer } from "../auth/access.ts";
import type { Site, SiteEnv } from "../site.ts";
import { page, signInButton } from "./layout.ts";
import { badge, type Content, empty, type Html, heading, nothing, notice, paged, rows, section } from "./parts.ts";
import { BADGES, groupOf, pullRow } from "./pull-row.ts";

async function readableRepos(site: Site, viewer: Viewer | undefined): Promise<RepoRef[]> {
  const all = await site.overviews.repositories();
  // GitHub limits concurrent requests.
  const readable = await inBatches(all, (repo) => site.access.canRead(viewer, repo));
  return all.filter((_, index) => readable[index]);
}

const shortfall = (site: Site, viewer: Viewer | undefined): Content =>
  site.access.isRationed(viewer) &&
  notice(
    "warn",
    html`<p><b>Private repositories may be missing here.</b> Slipway has asked GitHub about you too often. Come back in a few minutes, or open a repository by its address.</p>`,
  );

function repoRow(repo: RepoRef, pulls: Overview[]): Html {
  const counts = (["ready", "merging", "blocked"] as const).map((state) => {
    const [tone, text] = BADGES[state];
    const count = pulls.filter((pull) => groupOf(pull) === state).length;
    return count > 0 && badge(tone, `${count} ${text.toLowerCase()}`);
  });
  return html`<div class="grow">
    <p><a class="title" href="${repoPath(repo)}"><span class="muted">${repo.owner} /</span> ${repo.repo}</a></p>
    <p class="meta">${pulls.length > 0 ? plural(pulls.length, "open pull request") : "No open pull requests"}</p>
  </div><p class="counts">${counts}</p>`;
}

export async function homePage(context: Context<SiteEnv>, site: Site): Promise<Response> {
  const { shown, pager } = paged(context, await readableRepos(site, context.get("viewer")));
  const items = await Promise.all(shown.map(async (repo) => repoRow(repo, await site.overviews.openPulls(repo))));
  const signIn = signInButton(context, site);
  const body = [
    heading("Repositories", "What Slipway checks, tests, stages and merges."),
    shortfall(site, context.get("viewer")),
    items.length > 0
      ? [rows(items), pager, signIn && html`<p class="muted">Private repositories appear once you sign in.</p>`]
      : empty(
          "No repositories to show",
          `A repository appears here once the App is installed on it and Slipway has heard from it.${signIn ? " If GitHub asks you to sign in to see it, so does Slipway." : ""}`,
          signIn,
        ),
  ];
  return page(context, site, { title: "Repositories", body });
}

export async function minePage(context: Context<SiteEnv>, site: Site): Promise<Response> {
  const viewer = context.get("viewer");
  const title = "My work";
  const top = heading(title, "Your open pull requests, and those that wait for you.");
  if (!viewer) {
    const why = site.access.offersSignIn
      ? empty(
          "Sign in to see your work",
          "Slipway asks GitHub who you are, and which repositories you may read.",
          signInButton(context, site),
        )
      : empty(
          "Sign-in is not set up",
          "The server's owner can turn it on by setting `GITHUB_CLIENT_ID` and `GITHUB_CLIENT_SECRET`.",
        );
    return page(context, site, { title, body: [top, why] });
  }

  const waiting: [RepoRef, Overview][] = [];
  const own: [RepoRef, Overview][] = [];
  for (const repo of await readableRepos(site, viewer)) {
    for (const pull of await site.overviews.openPulls(repo)) {
      if (sameName(pull.author, viewer.login)) own.push([repo, pull]);
      else if (hasName(pull.waitsFor, viewer.login)) waiting.push([repo, pull]);
    }
  }
  waiting.sort(([, a], [, b]) => a.createdAt - b.createdAt);
  own.sort(([, a], [, b]) => b.createdAt - a.createdAt);

  const list = (name: string, parameter: string, pulls: typeof own, none: string) => {
    const { shown, pager } = paged(context, pulls, parameter);
    const items = shown.map(([repo, pull]) => pullRow(repo, pull, true));
    return section(name, items.length > 0 ? [rows(items), pager] : nothing(none), pulls.length);
  };
  const body = [
    top,
    shortfall(site, viewer),
    list(
      "Waiting for me",
      "waiting",
      waiting,
      "Nothing waits for you. A pull request appears here while you can lift one of its blockers, as by a review that was asked of you.",
    ),
    list("My pull requests", "own", own, "You have no open pull requests in the repositories that Slipway serves."),
  ];
  return page(context, site, { title, body });
}
