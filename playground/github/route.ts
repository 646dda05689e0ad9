import type { z } from "zod";
import { ApiError, found } from "./errors.ts";
import type { Hub } from "./hub.ts";
import { type Account, type Actor, type Issue, isPull, lags, type Pull, type Repo, sameName } from "./model.ts";
import { canSee, demand, type Need } from "./rules/access.ts";

export interface Call {
  hub: Hub;
  actor: Actor;
  url: URL;
  accept: string;
  body: unknown;
  param(name: string): string;
  query(name: string): string | undefined;
}

export type RepoCall = Call & { repo: Repo };

export interface Reply {
  status: number;
  json?: unknown;
  raw?: Buffer;
  headers?: Record<string, string>;
}

export interface Route {
  /** As in GitHub's OpenAPI description. */
  name: string;
  pattern: RegExp;
  handle(call: Call): Reply | Promise<Reply>;
}

export const ok = (json: unknown): Reply => ({ status: 200, json });
export const created = (json: unknown): Reply => ({ status: 201, json });
export const noContent: Reply = { status: 204 };

/** In a template, `{name+}` may span slashes and `{name*}` may also be absent. */
export function route(template: string, handle: Route["handle"]): Route {
  const source = template
    .replace(/\/\{(\w+)\*\}/g, "(?:/(?<$1>.*))?")
    .replace(/\{(\w+)\+\}/g, "(?<$1>.+)")
    .replace(/\{(\w+_(?:id|number))\}/g, "(?<$1>\\d+)")
    .replace(/\{([\w-]+)\}/g, (_, name: string) => `(?<${name.replace("-", "_")}>[^/]+)`);
  return { name: template.replace(/[+*]\}/g, "}"), pattern: new RegExp(`^${source}$`), handle };
}

/** A route under `/repos/{owner}/{repo}`. Writes to a repository and its forks happen one at a time. */
export function repoRoute(template: string, needed: Need, handle: (call: RepoCall) => Reply | Promise<Reply>): Route {
  const [method, path = ""] = template.split(" ");
  return route(`${method} /repos/{owner}/{repo}${path}`, (call) => {
    if (call.actor.kind === "jwt") throw new ApiError(401, "Bad credentials");
    const repo = found(call.hub.repo(call.param("owner"), call.param("repo")));
    if (canSee(call.actor, repo) && !sameName(repo.fullName, `${call.param("owner")}/${call.param("repo")}`))
      return redirect(call, repo, method === "GET" ? 301 : 307);
    if (method !== "GET" && canSee(call.actor, repo)) signedIn(call);
    demand(call.actor, repo, needed);
    if (method === "GET") return handle({ ...call, repo });
    if (repo.settings.archived && path !== "" && path !== "/forks")
      throw new ApiError(403, "Repository was archived so is read-only.");
    return repo.git.exclusively(async () => handle({ ...call, repo }));
  });
}

/** A route under `/_playground`. These play GitHub's own part, so they need no token. */
export const control = (template: string, handle: (call: RepoCall) => Reply | Promise<Reply>): Route =>
  route(template, (call) => handle({ ...call, repo: found(call.hub.repo(call.param("owner"), call.param("repo"))) }));

function redirect({ url }: Call, repo: Repo, status: number): Reply {
  const location = url.href.replace(/\/repos\/[^/]+\/[^/?]+/, `/repos/${repo.fullName}`);
  return { status, headers: { location }, json: { message: "Moved Permanently", url: location } };
}

export function signedIn({ actor }: Call): Account {
  if (!actor.user) throw new ApiError(401, "Requires authentication");
  return actor.user;
}

export function person(call: Call): Account {
  const user = signedIn(call);
  if (call.actor.kind !== "person") throw new ApiError(403, "Resource not accessible by integration");
  return user;
}

export function input<T>(call: Call, schema: z.ZodType<T>): T {
  const parsed = schema.safeParse(call.body ?? {});
  if (parsed.success) return parsed.data;
  const reasons = parsed.error.issues.map(({ path, message }) => `For '${path.join("/")}', ${message}.`);
  throw new ApiError(422, `Invalid request.\n\n${reasons.join("\n")}`);
}

export const byId = <T extends { id: number }>(items: T[], id: string): T =>
  found(items.find((item) => item.id === Number(id)));

export const isHidden = ({ actor }: Call, issue: Issue): boolean => actor.kind === "installation" && lags(issue);

function numbered(call: RepoCall, name: string): Issue {
  const issue = found(call.repo.issues[Number(call.param(name)) - 1]);
  return found(isHidden(call, issue) ? undefined : issue);
}

export const issueOf = (call: RepoCall): Issue => numbered(call, "issue_number");

export function pullOf(call: RepoCall): Pull {
  const issue = numbered(call, "pull_number");
  return found(isPull(issue) ? issue : undefined);
}

/** True unless the query has the parameter with another value. */
export const wanted = (call: Call, name: string, ...values: (string | number | null)[]): boolean =>
  call.query(name) === undefined || values.map(String).includes(call.query(name) ?? "");

const positive = (text: string | undefined): number | undefined =>
  /^[1-9]\d*$/.test(text ?? "") ? Number(text) : undefined;
export const pageSize = (call: Call): number => Math.min(positive(call.query("per_page")) ?? 30, 100);

export function link(call: Call, rel: string, name: string, value: number): string {
  const url = new URL(call.url);
  url.searchParams.set(name, String(value));
  return `<${url}>; rel="${rel}"`;
}

/** One page of a list. `wrap` is for the routes that put their list inside an object. */
export function paged<T>(
  call: Call,
  items: T[],
  view: (item: T) => unknown,
  wrap = (page: unknown[]): unknown => page,
): Reply {
  const size = pageSize(call);
  const page = positive(call.query("page")) ?? 1;
  const last = Math.ceil(items.length / size);
  const links = Object.entries({
    ...(page < last && { next: page + 1, last }),
    ...(page > 1 && { prev: page - 1, first: 1 }),
  })
    .map(([rel, number]) => link(call, rel, "page", number))
    .join(", ");
  const json = wrap(items.slice((page - 1) * size, page * size).map((item) => view(item)));
  return { status: 200, json, headers: links ? { link: links } : {} };
}

export const counted = <T>(call: Call, key: string, items: T[], view: (item: T) => unknown): Reply =>
  paged(call, items, view, (page) => ({ total_count: items.length, [key]: page }));
