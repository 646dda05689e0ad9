import { setTimeout as pause } from "node:timers/promises";
import type { Octokit } from "@octokit/rest";
import { LRUCache } from "lru-cache";
import pLimit, { type LimitFunction } from "p-limit";
import type { Probot } from "probot";
import type { Settings } from "../config/settings.ts";
import { upTo } from "../lib/collections.ts";
import { type GitHubHeaders, gitHubAnswered } from "../lib/metric-events.ts";
import type { RepoRef } from "../lib/pull-ref.ts";
import { givesWay, type Limit, PATIENCE_MS, PRECEDENCE_MS, type Worth } from "../policy/allowance.ts";
import { refuseIfShadowed, splitName } from "../policy/shadow.ts";
import { type Answer, AnswerCache, doubtingLoss, type Found, type SharedAnswers } from "./answer-cache.ts";
import { bareClient, timeLimit, withinTimeLimit } from "./clients.ts";
import { HeldBack, isGitHubError, rateLimitDelay, Throttled } from "./errors.ts";
import type { QueryError } from "./graphql.ts";
import type { RepoApi } from "./repo.ts";
import { type SharedTokens, Tokens } from "./tokens.ts";

interface AppIdentity {
  id: number;
  /** Of its bot user, such as `slipway[bot]`. */
  login: string;
  /** Undefined when an enterprise owns it. */
  owner: string | undefined;
}

interface Throttle {
  /** For how many more milliseconds the installation is rate limited. */
  limitedFor(installationId: number, limit?: Limit): Promise<number>;
  limit(installationId: number, forMs: number, limit?: Limit): Promise<void>;
  book(write: {
    repo: RepoRef;
    worth: Worth;
    by: string;
    patienceMs: number;
  }): Promise<{ isBooked: boolean; waitMs: number }>;
  /** Gives the milliseconds that it waited. */
  giveWay(write: { repo: RepoRef; by: string; patienceMs: number }): Promise<number>;
}

/** What the processes that use one Redis have in common. */
interface Shared {
  throttle?: Throttle;
  found?: Found;
  answers?: SharedAnswers;
  tokens?: SharedTokens;
}

interface WriteGuard {
  name: string;
  /** Throws to stop a write. */
  assertHeld(): void;
}

interface Writer {
  ref: RepoRef;
  guard: WriteGuard;
  worth: Worth;
}

/** GitHub allows an installation 100 concurrent requests, across all workers. */
const MAX_AT_ONCE = 32;
/** The share of the quota that background work leaves for people. */
const RESERVE = 0.2;

/** The App's identity, its installation tokens, and clients that use them. */
export class GitHubApp {
  readonly #probot: Probot;
  readonly #apiUrl: string;
  readonly #shadow: Settings["github"]["shadow"];
  readonly #throttle: Throttle | undefined;
  readonly #found: Found | undefined;
  readonly #limiters = new LRUCache<number, LimitFunction>({ ...upTo(10_000), memoMethod: () => pLimit(MAX_AT_ONCE) });
  /** By installation, the time at which a quota that has run low is refilled. */
  readonly #refills = new LRUCache<number, number>(upTo(10_000));
  /** By lease, for how many milliseconds a reconcile has let others go first. */
  readonly #givenWay = new WeakMap<WriteGuard, number>();
  readonly #responses: AnswerCache;
  readonly #tokens: Tokens;
  #identity: AppIdentity | undefined;

  constructor(probot: Probot, settings: Settings["github"], shared: Shared = {}) {
    this.#probot = probot;
    this.#apiUrl = settings.apiUrl;
    this.#shadow = settings.shadow;
    this.#throttle = shared.throttle;
    this.#found = shared.found;
    this.#responses = new AnswerCache(shared.answers);
    // Not `auth({ type: "installation" })`, which ignores the base URL and would send the App's JWT to github.com.
    const mint = async (installation_id: number) => {
      const { apps } = (await probot.auth()).rest;
      return (await counted(apps.createInstallationAccessToken({ installation_id, request: timeLimit() }))).data.token;
    };
    this.#tokens = new Tokens(mint, shared.tokens);
  }

  async identity(): Promise<AppIdentity> {
    if (this.#identity) return this.#identity;
    const { data } = await counted((await this.#probot.auth()).rest.apps.getAuthenticated({ request: timeLimit() }));
    if (!data) throw new Error("GitHub didn't say which App this is");
    this.#identity = {
      id: data.id,
      login: `${data.slug}[bot]`,
      owner: "login" in data.owner ? data.owner.login : undefined,
    };
    return this.#identity;
  }

  /** For the routes that take the App's own JWT. */
  asApp(): ReturnType<Probot["auth"]> {
    return this.#probot.auth();
  }

  token(installationId: number): Promise<string> {
    return this.#tokens.get(installationId);
  }

  /** For how many milliseconds the rest of the quota is withheld from background work. */
  reserveLasts(installationId: number): number {
    return Math.max(0, (this.#refills.get(installationId) ?? 0) - Date.now());
  }

  /** Without a guard, or in shadow mode, the client can only read. */
  async repo(ref: RepoRef, guard?: WriteGuard, worth: Worth = "result"): Promise<RepoApi> {
    const octokit = this.#client(ref.installationId, guard && { ref, guard, worth });
    return { octokit, at: { owner: ref.owner, repo: ref.repo }, app: await this.identity() };
  }

  /** Can only read. A write goes through `repo`, which knows whether its repository is in shadow mode. */
  client(installationId: number): Octokit {
    return this.#client(installationId, undefined);
  }

  /** Reads are conditional, so unchanged responses cost no quota. Writes are paced. */
  #client(installationId: number, writer: Writer | undefined): Octokit {
    const octokit = bareClient(this.#apiUrl);
    const keyOf = (options: Parameters<Octokit["request"]["endpoint"]["parse"]>[0]) =>
      options.method === "GET" ? `${installationId} ${octokit.request.endpoint.parse(options).url}` : undefined;
    octokit.hook.wrap("request", async (send, options) => {
      const url = keyOf(options);
      const isWrite = !url && !/^\s*query\b/.test(String(options.query));
      if (isWrite) {
        if (!writer) throw new Error(`${options.method} ${options.url} needs a lease`);
        refuseIfShadowed(this.#shadow, writer.ref);
        // One repository's client can address another, such as a fork.
        const [, target] = /\/repos\/([^/]+\/[^/?]+)/.exec(octokit.request.endpoint.parse(options).url) ?? [];
        if (target) refuseIfShadowed(this.#shadow, splitName(target));
      }
      const [known, ...limits] = await Promise.all([
        url ? this.#responses.find(url, options.url) : undefined,
        this.#throttle?.limitedFor(installationId),
        options.query ? this.#throttle?.limitedFor(installationId, "graphql") : 0,
      ]);
      const limited = Math.max(...limits.map((ms) => ms ?? 0));
      if (limited) throw new Throttled(limited);
      if (isWrite && writer) await this.#awaitTurn(writer, options);

      options.headers.authorization = `token ${await this.token(installationId)}`;
      if (known) options.headers["if-none-match"] = known.etag;
      try {
        const response = await this.#limiters.memo(installationId)(() => {
          if (isWrite) writer?.guard.assertHeld();
          return withinTimeLimit(async (signal) => {
            options.request = { ...options.request, signal };
            return assertComplete(await counted(send(options), installationId));
          });
        });
        await this.#noteQuota(installationId, response);
        if (url) await this.#responses.keep(url, options.url, response);
        return response;
      } catch (error) {
        if (known && isGitHubError(error, 304)) {
          const answer = known.open();
          return { ...answer, headers: { ...answer.headers, date: error.response?.headers.date?.toString() } };
        }
        if (isGitHubError(error, 401)) this.#tokens.drop(installationId);
        if (isGitHubError(error)) await this.#throttle?.limit(installationId, rateLimitDelay(error) ?? 0);
        throw error;
      }
    });
    octokit.hook.wrap("request", (send, options) => {
      const ask = async () => send(options);
      return doubtingLoss(() => keyOf(options), options.url, ask, this.#responses, this.#found);
    });
    return octokit;
  }

  async #awaitTurn({ ref, guard, worth }: Writer, { method, url }: { method: string; url: string }): Promise<void> {
    // A merge skips the wait, while the facts that allowed it are still true.
    const isMerge = url.endsWith("/merge") || (method === "PATCH" && url.includes("/git/refs/"));
    const patienceMs = isMerge || worth === "retraction" ? Infinity : PATIENCE_MS;
    const booking = await this.#throttle?.book({ repo: ref, worth, by: guard.name, patienceMs });
    if (booking && !booking.isBooked) throw new HeldBack(booking.waitMs, worth);
    if (booking?.waitMs) await pause(booking.waitMs);
    if (!givesWay(worth) || !this.#throttle) return;
    const spentMs = this.#givenWay.get(guard) ?? 0;
    const waitedMs = await this.#throttle.giveWay({ repo: ref, by: guard.name, patienceMs: PRECEDENCE_MS - spentMs });
    this.#givenWay.set(guard, Math.max(spentMs + waitedMs, this.#givenWay.get(guard) ?? 0));
  }

  async #noteQuota(installationId: number, { headers, data }: Answer): Promise<void> {
    const resource = headers["x-ratelimit-resource"] ?? "core";
    const limit = resource === "core" ? "all" : resource === "graphql" ? resource : undefined;
    const [left, whole, reset] = ["remaining", "limit", "reset"].map((part) => Number(headers[`x-ratelimit-${part}`]));
    if (!limit || left === undefined || !whole || !reset) return;
    if (left < whole * RESERVE) this.#refills.set(installationId, reset * 1000);
    // GraphQL refuses with a 200, for a query that costs more than is left too.
    const isRefused =
      limit === "graphql" && data?.errors?.some(({ type }: QueryError) => /^RATE_LIMIT/.test(type ?? ""));
    const forMs = Math.max(1000, reset * 1000 - Date.now());
    if (left === 0 || isRefused) await this.#throttle?.limit(installationId, forMs, limit);
    if (isRefused) throw new Throttled(forMs);
  }
}

/** Octokit returns a cut-off JSON body as text instead of throwing, and its paginator takes that for an empty list. */
function assertComplete(answer: Answer): Answer {
  const { status, headers, data } = answer;
  const isJson = status !== 204 && status !== 205 && headers["content-type"]?.includes("json");
  if (isJson && typeof data === "string" && Number(headers["content-length"]) !== 0)
    throw new Error("GitHub's answer was cut off");
  return answer;
}

/** `installationId` is whose quota the request spends. */
async function counted<T extends { status: number; headers: GitHubHeaders }>(
  request: T | Promise<T>,
  installationId?: number,
): Promise<T> {
  try {
    const response = await request;
    gitHubAnswered(response.status, installationId, response.headers);
    return response;
  } catch (error) {
    // Octokit makes up a 500 when no answer came.
    if (isGitHubError(error) && error.response) gitHubAnswered(error.status, installationId, error.response.headers);
    else gitHubAnswered("none");
    throw error;
  }
}
