import type { RequestListener } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { type Api, failure, parseJson, serveApi } from "./api.ts";
import { unsupported } from "./errors.ts";
import { serveGit } from "./git/http.ts";
import { graphqlRoute } from "./graphql/index.ts";
import type { Hub } from "./hub.ts";
import { manifestFlowPages } from "./manifest-flow.ts";
import { oauthPages } from "./oauth.ts";
import { actionsControls, actionsRoutes } from "./routes/actions.ts";
import { activityRoutes } from "./routes/activity.ts";
import { appRoutes } from "./routes/app.ts";
import { branchRoutes } from "./routes/branches.ts";
import { checkRoutes } from "./routes/checks.ts";
import { commentRoutes } from "./routes/comments.ts";
import { commitRoutes } from "./routes/commits.ts";
import { contentRoutes } from "./routes/contents.ts";
import { deploymentRoutes } from "./routes/deployments.ts";
import { issueRoutes } from "./routes/issues.ts";
import { labelRoutes } from "./routes/labels.ts";
import { memberRoutes } from "./routes/members.ts";
import { mergeGroupControl } from "./routes/merge-groups.ts";
import { milestoneRoutes } from "./routes/milestones.ts";
import { peopleRoutes } from "./routes/people.ts";
import { pullRoutes } from "./routes/pulls.ts";
import { releaseRoutes } from "./routes/releases.ts";
import { repoRoutes } from "./routes/repos.ts";
import { reviewRoutes } from "./routes/reviews.ts";
import { rulesetRoutes } from "./routes/rulesets.ts";
import { stackRoutes } from "./routes/stacks.ts";
import { statusRoutes } from "./routes/statuses.ts";

// The first match wins, so `commitRoutes`, whose `/commits/{ref}` spans slashes, comes last.
const REST = [
  pullRoutes,
  issueRoutes,
  commentRoutes,
  labelRoutes,
  milestoneRoutes,
  releaseRoutes,
  reviewRoutes,
  checkRoutes,
  statusRoutes,
  contentRoutes,
  branchRoutes,
  rulesetRoutes,
  stackRoutes,
  peopleRoutes,
  memberRoutes,
  repoRoutes,
  appRoutes,
  actionsRoutes,
  deploymentRoutes,
  activityRoutes,
  commitRoutes,
].flat();

function apiFor(method = "", target = ""): Api | undefined {
  if (target.startsWith("/api/v3/")) return { prefix: "/api/v3", routes: REST, described: true };
  if (target.startsWith("/_playground/repos/"))
    return { prefix: "/_playground", routes: [...actionsControls, mergeGroupControl], described: false };
  if (method === "POST" && /^\/api\/graphql(\?|$)/.test(target))
    return { prefix: "/api", routes: [graphqlRoute], described: false };
  return undefined;
}

/** Everything served on the one port: REST, GraphQL, git, the playground's controls and mounted pages. */
export function createSite(hub: Hub) {
  const site = new Hono();
  const pages: Hono[] = [];
  const unmatched = new Response(null, { status: 404 });

  site.get("/_playground/requests", (c) => c.json(hub.requests));
  site.post("/_playground/faults", async (c) => {
    hub.faults.add(parseJson(await c.req.text()));
    return c.json(hub.faults.active, 201);
  });
  site.delete("/_playground/faults", (c) => {
    hub.faults.clear();
    hub.webhooks.releaseHeld();
    return c.body(null, 204);
  });
  site.on(["PUT", "DELETE"], "/_playground/private-mode", (c) => {
    hub.privateMode = c.req.method === "PUT";
    return c.body(null, 204);
  });

  site.route("/", manifestFlowPages(hub));
  site.route("/", oauthPages(hub));

  site.get("/:owner/:repo/info/refs", ({ req }) => serveGit(hub, req.raw, req.param(), req.query("service")));
  for (const service of ["git-upload-pack", "git-receive-pack"])
    site.post(`/:owner/:repo/${service}`, ({ req }) => serveGit(hub, req.raw, req.param(), service));

  site.all("*", async ({ req }) => {
    for (const page of pages) {
      const response = await page.fetch(req.raw);
      if (response !== unmatched) return response;
    }
    throw unsupported(`${req.method} ${req.path}`);
  });
  site.onError((error) => {
    const { json, status } = failure(hub, error);
    return Response.json(json, { status });
  });

  const serveOthers = getRequestListener((request) => site.fetch(request), { overrideGlobalObjects: false });
  const listener: RequestListener = (request, response) => {
    const api = apiFor(request.method, request.url);
    // Only a request that can't be read fails.
    (api ? serveApi(hub, api, request, response) : serveOthers(request, response)).catch(() => response.destroy());
  };

  return {
    listener,
    mount(prefix: string, app: Hono): void {
      // A router of its own, since Hono takes no new routes after its first request.
      pages.push(new Hono().route(prefix, app).all("*", () => unmatched));
    },
  };
}
