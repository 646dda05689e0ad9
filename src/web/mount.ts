// Mounts every page behind its access checks and rate limits.
import { Hono } from "hono";
import type { Redis } from "ioredis";
import type { Logger } from "pino";
import type { Probot } from "probot";
import { repoPath } from "../config/page-urls.ts";
import type { Settings } from "../config/settings.ts";
import { GitHubApp } from "../github/app.ts";
import { pingAsApp } from "../github/clients.ts";
import { sameName } from "../lib/text/patterns.ts";
import { openStorage } from "../results/storage.ts";
import { OverviewStore } from "../store/overviews.ts";
import { ThrottleStore } from "../store/throttle.ts";
import { adminRoutes } from "./admin.ts";
import { GitHubAway, RepoAccess } from "./auth/access.ts";
import { noIndexOrCache, securityHeaders } from "./auth/headers.ts";
import { openSessions } from "./auth/sessions.ts";
import { signInRoutes, signOutRoute } from "./auth/sign-in.ts";
import { Limited } from "./limits/allowance.ts";
import { door } from "./limits/door.ts";
import { downloads } from "./limits/downloads.ts";
import { limitedPage } from "./limits/refusals.ts";
import { repoPages, sitePages } from "./pages/index.ts";
import { messagePage, notFoundPage } from "./pages/layout.ts";
import { resultsRoutes } from "./results.ts";
import { artifactsPage } from "./run/artifacts.ts";
import { runPages } from "./run/index.ts";
import type { RepoEnv, Site, SiteEnv } from "./site.ts";

const REPOSITORY = "/repos/:owner/:repo";

export function mountPages(settings: Settings, log: Logger, redis: Redis, probot: Probot): Hono<SiteEnv> {
  const github = new GitHubApp(probot, settings.github, { throttle: new ThrottleStore(redis, settings.github) });
  const ping = () => pingAsApp(probot);
  const access = new RepoAccess(settings, github, ping, log);
  const overviews = new OverviewStore(redis);
  const site: Site = { settings, log, redis, github, storage: openStorage(settings), overviews, access };
  const sessions = openSessions(settings, redis);

  const repository = new Hono<RepoEnv>()
    .use(async (context, next) => {
      const { owner = "", repo: name = "" } = context.req.param() as Record<string, string>;
      const repo = await overviews.repositoryNamed(owner, name);
      if (!(await access.admits(context.get("viewer"), repo)) || !repo) return notFoundPage(context, site);
      const { pathname, search } = new URL(context.req.url);
      const asked = pathname.replace(/^(\/[^/]*){3}/, "");
      const section = asked.replace(/\/+$/, "").replace(/^\/pulls$/, "");
      // Not permanent, since another repository may take the name.
      if (section !== asked || !sameName(`${owner}/${name}`, `${repo.owner}/${repo.repo}`))
        return context.redirect(repoPath(repo) + section + search, 307);
      context.set("repo", repo);
      await next();
    })
    // Access goes by ID, but this page asks GitHub by name.
    .use("/commands", async (context, next) =>
      (await access.isStillNamed(context.get("repo"))) ? next() : notFoundPage(context, site),
    )
    .route("/", repoPages(site))
    .route("/", runPages(site));

  const results = resultsRoutes(site.storage, {
    mayRead: async (context, repoId) => access.admits(context.get("viewer"), await overviews.repository(repoId)),
    mayStillRead: async (context, repoId) =>
      access.admits(await sessions.viewerOf(await sessions.claimed(context)), await overviews.repository(repoId)),
    notFound: (context) => notFoundPage(context, site),
    listing: (context, key, artifacts) => artifactsPage(context, site, key, artifacts),
    download: downloads(site),
  });

  return new Hono<SiteEnv>()
    .use(securityHeaders, noIndexOrCache)
    .route("/", signOutRoute(site, sessions))
    .use(door(site, sessions))
    .route("/", signInRoutes(site, sessions))
    .route("/", adminRoutes(site))
    .route("/", results)
    .route("/", sitePages(site))
    .route(REPOSITORY, repository)
    .notFound((context) => notFoundPage(context, site))
    .onError((error, context) => {
      if (error instanceof Limited) return limitedPage(context, site, error.waitMs);
      log.warn({ err: error, path: context.req.path }, "A page failed");
      const away = whatIsAway(error, redis);
      return away
        ? messagePage(context, site, 503, `${away} can't be reached`, `This page needs ${away}. Try again in a minute.`)
        : messagePage(context, site, 500, "Slipway failed", "Its log has the reason.");
    });
}

function whatIsAway(error: Error, redis: Redis): string | undefined {
  if (error instanceof GitHubAway) return "GitHub";
  return redis.status !== "ready" || error.message === "Command timed out" ? "Redis" : undefined;
}
