import { createHash } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { text as readText } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Resource } from "./allowances.ts";
import { authenticate } from "./auth.ts";
import { ApiError, unsupported } from "./errors.ts";
import type { Hub } from "./hub.ts";
import type { Actor } from "./model.ts";
import type { Reply, Route } from "./route.ts";
import { checkExchange } from "./schema.ts";
import { taps } from "./taps.ts";

/** Turns whatever was thrown into an answer, and notes the playground's own gaps and crashes. */
export function failure(hub: Hub, thrown: unknown): Reply {
  const error =
    thrown instanceof ApiError
      ? thrown
      : new ApiError(500, `The playground crashed: ${thrown instanceof Error ? thrown.stack : thrown}`);
  if (error.status >= 500) hub.violations.push(error.message);
  return { status: error.status, json: error.body };
}

export function parseJson(text: string): unknown {
  try {
    return text === "" ? undefined : JSON.parse(text);
  } catch {
    throw new ApiError(400, "Problems parsing JSON");
  }
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new ApiError(400, "The path has a malformed escape");
  }
}

/** Routes under a prefix. `described` ones are those in GitHub's OpenAPI description. */
export interface Api {
  prefix: string;
  routes: Route[];
  described: boolean;
}

interface Asked {
  method: string;
  url: URL;
  path: string;
  accept: string;
  text: string;
}

/** A reply, written out once. */
interface Answer extends Pick<Reply, "status" | "headers"> {
  body?: string | Buffer;
  digest?: string;
}

function written({ status, headers, raw, json }: Reply): Answer {
  const body = raw ?? (json === undefined ? undefined : JSON.stringify(json));
  const digest = body === undefined ? undefined : createHash("sha256").update(body).digest("hex");
  return { status, headers, body, digest };
}

const passed = new Set<string>();

async function dispatch(hub: Hub, { routes, described }: Api, asked: Asked, actor: Actor): Promise<Answer> {
  const { method, url, path, accept, text } = asked;
  const line = `${method === "HEAD" ? "GET" : method} ${path}`;
  const route = routes.find(({ pattern }) => pattern.test(line));
  if (!route) throw unsupported(line);
  const params = route.pattern.exec(line)?.groups ?? {};
  const body = parseJson(text);
  let reply: Reply;
  try {
    reply = await route.handle({
      hub,
      actor,
      url,
      body,
      accept,
      param: (name) => decode(params[name] ?? ""),
      query: (name) => url.searchParams.get(name) || undefined,
    });
  } catch (error) {
    reply = failure(hub, error);
  }
  if (actor.user === hub.bot && method !== "GET" && reply.status < 300) taps.emit("write", path, text);
  const answer = written(reply);
  if (hub.options.validate && described) {
    const exchange = createHash("sha1")
      .update(`${route.name} ${text} ${reply.status} ${answer.digest}`)
      .digest("base64");
    // Polling asks the same thing over and over, and an exchange that passed once passes again.
    if (!passed.has(exchange)) {
      const sent = typeof answer.body === "string" ? JSON.parse(answer.body) : undefined;
      const violations = checkExchange(route.name, body, reply.status, sent);
      hub.violations.push(...violations);
      if (violations.length === 0) passed.add(exchange);
    }
  }
  return answer;
}

/** Answers one API call, on Node's own objects: a `Request` and a `Response` for each are costly. */
export async function serveApi(hub: Hub, api: Api, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { method = "GET", headers } = request;
  // Read now: the caller may be gone after the delay, and its write must land all the same.
  const text = method === "GET" ? "" : await readText(request);
  const url = new URL(request.url ?? "", `http://${headers.host}`);
  const path = url.pathname.slice(api.prefix.length);
  const resource: Resource = path === "/graphql" ? "graphql" : "core";
  const isWrite =
    resource === "graphql" ? /"query":\s*"(\s|\\n)*mutation/.test(text) : !["GET", "HEAD"].includes(method);
  let actor: Actor | undefined;
  let isCharged = resource === "core";
  let answer: Answer;
  try {
    const caller = authenticate(hub, headers.authorization);
    const fromApp = caller.user === hub.bot;
    actor = caller;
    if (fromApp && hub.options.latencyMs) await sleep(hub.options.latencyMs);
    if (fromApp) await hub.faults.stall({ method, path, body: text });
    const refusal = hub.allowances.admit(caller, { resource, isWrite });
    isCharged &&= !refusal;
    const fault = refusal ?? (fromApp ? hub.faults.forCall({ method, path, body: text }) : undefined);
    const act = () => dispatch(hub, api, { method, url, path, accept: headers.accept ?? "", text }, caller);
    if (fault?.afterWrite) await act();
    answer = fault
      ? written({ status: fault.error.status, json: fault.error.body, headers: fault.headers })
      : await act();
  } catch (error) {
    answer = written(failure(hub, error));
  }
  const { status, headers: sent, body } = conditional(request, answer);
  if (actor?.user === hub.bot) hub.requests.push({ method, path, status });
  if (actor && isCharged) hub.allowances.spendCall(actor, status);
  response.statusCode = status;
  const all = { ...usualHeaders(answer), ...hub.allowances.headers(actor, resource), ...sent };
  for (const [name, value] of Object.entries(all)) response.setHeader(name, value);
  response.end(body);
}

const usualHeaders = ({ body }: Answer) => ({
  // Node's own Date header is cached, and may be a second behind the timestamps in the body.
  date: new Date().toUTCString(),
  ...(body !== undefined && { "content-type": "application/json; charset=utf-8" }),
});

function conditional(request: IncomingMessage, answer: Answer): Answer {
  if (request.method !== "GET" || answer.status !== 200 || !answer.digest) return answer;
  // As on GitHub, an ETag is good only with the token that fetched it.
  const tag = `"${createHash("sha256").update(`${request.headers.authorization} ${answer.digest}`).digest("hex")}"`;
  const headers: Record<string, string> = { ...answer.headers, etag: `W/${tag}` };
  if (!request.headers["if-none-match"]?.includes(tag)) return { ...answer, headers };
  const { link: _, ...unpaged } = headers;
  return { status: 304, headers: unpaged };
}
