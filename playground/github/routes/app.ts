import { randomBytes } from "node:crypto";
import { z } from "zod";
import { ApiError, found } from "../errors.ts";
import { install, setSuspended, uninstall } from "../installations.ts";
import { convertManifest } from "../manifest-flow.ts";
import { type Installation, sameName, type Token, timestamp } from "../model.ts";
import {
  byId,
  type Call,
  counted,
  created,
  input,
  link,
  noContent,
  ok,
  paged,
  pageSize,
  person,
  type Route,
  route,
} from "../route.ts";
import { covers, demand, grants, need, roleOf } from "../rules/access.ts";
import { appView, installationView } from "../views/accounts.ts";
import { repoView } from "../views/repos.ts";
import { type Delivery, messageIn } from "../webhooks.ts";

const jwtRoute = (template: string, handle: Route["handle"]): Route =>
  route(template, (call) => {
    if (call.actor.kind !== "jwt") throw new ApiError(401, "A JSON web token could not be decoded");
    return handle(call);
  });

const view = ({ hub }: Call, installation: Installation) => installationView(hub.apiUrl, hub.app, installation);
const installations = ({ hub }: Call) => [...hub.installations.values()];
const installationOf = (call: Call) => byId(installations(call), call.param("installation_id"));
const ownedBy = (call: Call, login: string) =>
  found(installations(call).find(({ account }) => sameName(account.login, login)));

function tokenOf({ actor }: Call): Token {
  if (actor.kind !== "installation") throw new ApiError(403, "This endpoint requires an installation access token");
  return actor.token;
}

const deliveryView = ({ id, message, redelivery, deliveredAt, seconds, statusCode }: Delivery) => ({
  id,
  guid: message.guid,
  delivered_at: deliveredAt,
  redelivery,
  duration: seconds,
  status:
    statusCode === 0 ? "failed to connect to host" : statusCode < 300 ? "OK" : `Invalid HTTP Response: ${statusCode}`,
  status_code: statusCode,
  event: message.event,
  action: message.action,
  installation_id: message.installationId,
  repository_id: message.repositoryId,
});

const narrowing = z.object({
  repositories: z.array(z.string()).max(500).default([]),
  repository_ids: z.array(z.int()).max(500).default([]),
  permissions: z.record(z.string(), z.enum(["read", "write"])).default({}),
});

function mintToken(call: Call) {
  const { hub } = call;
  const installation = installationOf(call);
  if (installation.suspended) throw new ApiError(403, "This installation has been suspended");
  const asked = input(call, narrowing);
  const repos = [...asked.repositories, ...asked.repository_ids].map((key) => {
    const repo = [...installation.repos].find(({ id, name }) =>
      typeof key === "string" ? sameName(name, key) : id === key,
    );
    if (!repo)
      throw new ApiError(
        422,
        "There is at least one repository that does not exist or is not accessible to the parent installation.",
      );
    return repo;
  });
  const wanted = Object.entries(asked.permissions);
  if (wanted.some(([name, level]) => !grants(hub.app.permissions, `${name}:${level}`)))
    throw new ApiError(422, "The permissions requested are not granted to this installation.");
  const token: Token = {
    installation,
    permissions: wanted.length > 0 ? { metadata: "read", ...asked.permissions } : hub.app.permissions,
    repos: repos.length > 0 ? new Set(repos) : undefined,
    expiresAt: Date.now() + 3600_000,
    lag: hub.faults.lag("tokens"),
  };
  const secret = `ghs_${hub.app.id}_${randomBytes(36).toString("base64url")}`;
  hub.tokens.set(secret, token);
  return created({
    token: secret,
    expires_at: timestamp(token.expiresAt),
    permissions: token.permissions,
    repository_selection: "selected",
    repositories: token.repos && [...token.repos].map(repoView),
  });
}

const changeInstallation = (change: typeof install) => (call: Call) => {
  const user = person(call);
  const { account } = installationOf(call);
  const repo = byId(
    [...call.hub.repos.values()].filter(({ owner }) => owner === account),
    call.param("repository_id"),
  );
  demand(call.actor, repo, need("admin"));
  change(call.hub, repo, user);
  return noContent;
};

const suspension = (suspended: boolean) => (call: Call) => {
  setSuspended(call.hub, installationOf(call), suspended);
  return noContent;
};

export const appRoutes = [
  jwtRoute("GET /app", ({ hub }) =>
    ok({ ...appView(hub.app), client_id: hub.client.id, installations_count: hub.installations.size }),
  ),
  route("GET /apps/{app_slug}", ({ hub, param }) => ok(appView(hub.appNamed(param("app_slug").toLowerCase())))),
  jwtRoute("GET /app/installations", (call) => paged(call, installations(call), (it) => view(call, it))),
  jwtRoute("GET /app/installations/{installation_id}", (call) => ok(view(call, installationOf(call)))),
  jwtRoute("POST /app/installations/{installation_id}/access_tokens", mintToken),
  jwtRoute("PUT /app/installations/{installation_id}/suspended", suspension(true)),
  jwtRoute("DELETE /app/installations/{installation_id}/suspended", suspension(false)),
  jwtRoute("GET /orgs/{org}/installation", (call) => ok(view(call, ownedBy(call, call.param("org"))))),
  jwtRoute("GET /users/{username}/installation", (call) => ok(view(call, ownedBy(call, call.param("username"))))),
  jwtRoute("GET /repos/{owner}/{repo}/installation", (call) => {
    const repo = found(call.hub.repo(call.param("owner"), call.param("repo")));
    return ok(view(call, found(call.hub.installationOn(repo))));
  }),
  route("POST /app-manifests/{code}/conversions", ({ hub, param }) => created(convertManifest(hub, param("code")))),
  jwtRoute("GET /app/hook/config", ({ hub }) =>
    ok({ url: hub.webhooks.url, content_type: "json", secret: "********", insecure_ssl: "0" }),
  ),
  jwtRoute("GET /app/hook/deliveries", (call) => {
    const older = call.hub.webhooks.deliveries
      .filter(({ id }) => id < Number(call.query("cursor") ?? Infinity))
      .reverse();
    const page = older.slice(0, pageSize(call));
    const last = older.length > page.length ? page.at(-1) : undefined;
    return { ...ok(page.map(deliveryView)), headers: last && { link: link(call, "next", "cursor", last.id) } };
  }),
  jwtRoute("GET /app/hook/deliveries/{delivery_id}", (call) => {
    const delivery = byId(call.hub.webhooks.deliveries, call.param("delivery_id"));
    return ok({
      ...deliveryView(delivery),
      request: { headers: null, payload: JSON.parse(messageIn(delivery).body) },
      response: { headers: null, payload: null },
    });
  }),
  jwtRoute("POST /app/hook/deliveries/{delivery_id}/attempts", ({ hub, param }) => {
    hub.webhooks.enqueue(messageIn(byId(hub.webhooks.deliveries, param("delivery_id"))), true);
    return { status: 202, json: {} };
  }),
  route("GET /installation/repositories", (call) => {
    const token = tokenOf(call);
    return counted(
      call,
      "repositories",
      [...token.installation.repos].filter((repo) => covers(token, repo)),
      repoView,
    );
  }),
  route("DELETE /installation/token", (call) => {
    tokenOf(call).expiresAt = 0;
    return noContent;
  }),
  route("GET /user/installations", (call) => {
    const user = person(call);
    const owners = [...call.hub.repos.values()]
      .filter((repo) => roleOf(repo, user) === "admin")
      .map((repo) => repo.owner);
    return counted(
      call,
      "installations",
      installations(call).filter(({ account }) => owners.includes(account)),
      (it) => view(call, it),
    );
  }),
  route("PUT /user/installations/{installation_id}/repositories/{repository_id}", changeInstallation(install)),
  route("DELETE /user/installations/{installation_id}/repositories/{repository_id}", changeInstallation(uninstall)),
  route("GET /rate_limit", () => {
    const rate = { limit: 5000, remaining: 5000, used: 0, reset: Math.floor(Date.now() / 1000) + 3600 };
    return ok({ rate, resources: { core: rate, search: rate, graphql: rate } });
  }),
];
