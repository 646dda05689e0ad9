import { Hono } from "hono";
import { HOME_PATH, MINE_PATH } from "../../config/page-urls.ts";
import { serveAsset } from "../assets.ts";
import type { RepoEnv, Site, SiteEnv } from "../site.ts";
import { commandsPage } from "./commands.ts";
import { flakesPage } from "./flakes.ts";
import { homePage, minePage } from "./home.ts";
import { kubeconfigPage } from "./kubeconfig.ts";
import { notFoundPage } from "./layout.ts";
import { pullPage } from "./pull.ts";
import { pullsPage } from "./pulls.ts";
import { queuePage } from "./queue.ts";
import { schedulePage, schedulesPage } from "./schedules.ts";
import { shadowPage } from "./shadow.ts";
import { stagingPage } from "./staging.ts";
import { tagsPage } from "./tags.ts";

export const sitePages = (site: Site): Hono<SiteEnv> =>
  new Hono<SiteEnv>()
    .get(HOME_PATH, (context) => homePage(context, site))
    .get(MINE_PATH, (context) => minePage(context, site))
    .get("/assets/*", (context) => serveAsset(context) ?? notFoundPage(context, site));

/** Relative to `/repos/:owner/:repo`. */
export const repoPages = (site: Site): Hono<RepoEnv> =>
  new Hono<RepoEnv>()
    .get("/", (context) => pullsPage(context, site))
    .get("/pulls/:number{[0-9]+}", (context) => pullPage(context, site))
    .on(["GET", "POST"], "/pulls/:number{[0-9]+}/kubeconfig", (context) => kubeconfigPage(context, site))
    .get("/queue", (context) => queuePage(context, site))
    .get("/staging", (context) => stagingPage(context, site))
    .get("/schedules", (context) => schedulesPage(context, site))
    .get("/schedules/:id{[0-9a-f]+}", (context) => schedulePage(context, site))
    .get("/tags", (context) => tagsPage(context, site))
    .get("/shadow", (context) => shadowPage(context, site))
    .get("/flakes", (context) => flakesPage(context, site))
    .get("/commands", commandsPage(site));
