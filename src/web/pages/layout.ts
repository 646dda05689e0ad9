// The frame around every page.
import type { Context } from "hono";
import { html, raw } from "hono/html";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import {
  ADMIN_PATH,
  HOME_PATH,
  MINE_PATH,
  repoPath,
  SIGN_IN_PATH,
  SIGN_OUT_PATH,
  sectionPath,
} from "../../config/page-urls.ts";
import type { RepoRef } from "../../lib/pull-ref.ts";
import { backlogProblem } from "../../policy/allowance.ts";
import { isShadowed } from "../../policy/shadow.ts";
import { readBacklog } from "../../store/backlog.ts";
import { assetPath, assetText } from "../assets.ts";
import type { Viewer } from "../auth/access.ts";
import type { Site } from "../site.ts";
import { BOAT, type Content, type Html, notice, problemText, sentence } from "./parts.ts";

const STYLESHEETS = ["base.css", "parts.css", "pages.css"];
const MARK = raw(assetText("icon.svg").trim());

const TABS = [
  ["pulls", "Pulls"],
  ["queue", "Queue"],
  ["staging", "Staging"],
  ["schedules", "Schedules"],
  ["tags", "Tags"],
  ["flakes", "Flakes"],
  ["commands", "Commands"],
  ["shadow", "Shadow"],
] as const;

const IN_SHADOW = notice(
  "info",
  html`<p><b>Slipway only watches this repository.</b> These pages show what it would do. It writes nothing to GitHub or a cluster.</p>`,
);

interface Page {
  title: string;
  repo?: Pick<RepoRef, "owner" | "repo"> & Partial<RepoRef>;
  section?: (typeof TABS)[number][0];
  /** Top-level elements are stacked with a gap between them. */
  body: Content;
  /** Files in static/: stylesheets end in `.css`, and the rest are loaded as module scripts. */
  assets?: string[];
  status?: ContentfulStatusCode;
}

const current = (is: boolean) => is && html` aria-current="page"`;

function signInPath(context: Context): string {
  const { pathname, search } = new URL(context.req.url);
  // Coming back to a failed sign-in would only fail again.
  const returns = context.req.method === "GET" && !pathname.startsWith(SIGN_IN_PATH);
  return returns ? `${SIGN_IN_PATH}?next=${encodeURIComponent(pathname + search)}` : SIGN_IN_PATH;
}

/** Nothing if the visitor is signed in, or sign-in is off. */
export const signInButton = (context: Context, site: Site): Content =>
  site.access.offersSignIn &&
  !context.get("viewer") &&
  html`<a class="button primary" href="${signInPath(context)}">Sign in with GitHub</a>`;

function account(context: Context, site: Site): Html {
  const viewer: Viewer | undefined = context.get("viewer");
  return html`<nav class="account" aria-label="Account">
    <a href="${MINE_PATH}"${current(context.req.path === MINE_PATH)}>My work</a>
    ${viewer?.isAdmin && html`<a href="${ADMIN_PATH}">Admin</a>`}
    ${
      viewer
        ? html`<b class="login">${viewer.login}</b><form method="post" action="${SIGN_OUT_PATH}"><button>Sign out</button></form>`
        : site.access.offersSignIn && html`<a href="${signInPath(context)}">Sign in</a>`
    }
  </nav>`;
}

const tabs = (repo: NonNullable<Page["repo"]>, section: Page["section"], isWatched: boolean): Html =>
  html`<nav class="wrap tabs" aria-label="Repository">${TABS.filter(
    ([name]) => name !== "shadow" || isWatched || name === section,
  ).map(
    ([name, label]) =>
      html`<a href="${name === "pulls" ? repoPath(repo) : sectionPath(repo, name)}"${current(name === section)}>${label}</a>`,
  )}</nav>`;

export async function page(context: Context, site: Site, content: Page): Promise<Response> {
  const { title, repo, section, body, assets = [], status } = content;
  const isWatched = repo !== undefined && isShadowed(site.settings, repo);
  const backlog =
    repo?.installationId &&
    backlogProblem(await readBacklog(site.redis, site.settings.github, repo.installationId, repo.repoId));
  const document = await html`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>${title}${repo && ` · ${repo.owner}/${repo.repo}`} · Slipway</title>
  <link rel="icon" href="${assetPath("icon.svg")}">
  ${[...STYLESHEETS, ...assets, ...(signInButton(context, site) ? ["sign-in.js"] : [])]
    .map(assetPath)
    .map((path) =>
      path.endsWith(".css")
        ? html`<link rel="stylesheet" href="${path}">`
        : html`<script type="module" src="${path}"></script>`,
    )}
</head>
<body>
  <a class="skip button primary" href="#content">Skip to content</a>
  <header class="top">
    <div class="wrap bar">
      <a class="brand" href="${HOME_PATH}">${MARK}Slipway</a>
      ${repo && html`<a class="where" href="${repoPath(repo)}">${repo.owner} / <b>${repo.repo}</b></a>`}
      ${account(context, site)}
    </div>
    ${repo && tabs(repo, section, isWatched)}
  </header>
  <main class="wrap" id="content" tabindex="-1">${isWatched && IN_SHADOW}${backlog && notice("warn", problemText(backlog))}${body}</main>
</body>
</html>`;
  return context.html(document, status);
}

export function messagePage(
  context: Context,
  site: Site,
  status: ContentfulStatusCode,
  title: string,
  text: string,
  action?: Content,
): Promise<Response> {
  const body = html`<div class="card empty">${BOAT}<h1>${title}</h1><p>${sentence(text)}</p>
    ${action || html`<a class="button" href="${HOME_PATH}">All repositories</a>`}</div>`;
  return page(context, site, { title, body, status });
}

/** The same whether the thing is missing or private. */
export function notFoundPage(context: Context, site: Site): Promise<Response> {
  const signIn = signInButton(context, site);
  const text = signIn
    ? "There is no such page, or it is private. If you have access on GitHub, sign in to see it."
    : "There is no such page, or you don't have access to it.";
  return messagePage(context, site, 404, "Nothing here", text, signIn);
}
