import { setTimeout as pause } from "node:timers/promises";
import type { Octokit } from "@octokit/rest";
import { LRUCache } from "lru-cache";
import pLimit, { type LimitFunction } from "p-limit";
import type { Probot } from "probot";
import type { Settings } from "../config/settings.ts";
import { upTo } from "../lib/collections.ts";
import { type GitHubHeaders, gitHubAnswered } from "../lib/metric-events.ts";
import type { RepoRef } from "../lib/pull-ref.ts";
import type { Urgency } from "../policy/facts.ts";
import { refuseIfShadowed, splitName } from "../policy/shadow.ts";
import { type Answer, AnswerCache, doubtingLoss, type Found } from "./answer-cache.ts";
import { bareClient, timeLimit, withinTimeLimit } from "./clients.ts";
import { isGitHubError, rateLimitDelay, Throttled } from "./errors.ts";
import type { RepoApi } from "./repo.ts";

interface AppIdentity {
  id: number;
  /** Of its bot user, such as `slipway[bot]`. */
  login: string;
  /** Undefined when an enterprise owns it. */
  owner: string | undefined;
}

interface Throttle {
  /** For how many more milliseconds the installation is rate limited. */
  limitedFor(installationId: number): Promise<number>;
  limit(installationId: number, forMs: number): Promise<void>;
  /** The milliseconds until a write may go. Its slot is booked only when that is within `patienceMs`. */
  bookWrite(installationId: number, urgency: Urgency, patienceMs: number): Promise<number>;
}

interface WriteGuard {
  /** Throws to stop a write. */
  assertHeld(): void;
}
/** Tokens last an hour, and one must outlast a long fetch. */
const TOKEN_LIFE_MS = 45 * 60_000;
/** GitHub can refuse a new token for some seconds, and would refuse its replacement too. */
const TOKEN_LAG_MS = 10_000;
/** GitHub allows an installation 100 concurrent requests, across all workers. */
const MAX_AT_ONCE = 32;
/** The share of the quota that background work leaves for people. */
const RESERVE = 0.2;
/** A requeued reconcile has to read everything again, so shorter waits happen in place. */
export const PATIENCE_MS = 2000;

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
  readonly #responses = new AnswerCache();
  readonly #tokens = new LRUCache<number, { token: string; mintedAtMs: number }>({
    ...upTo(10_000),
    ttl: TOKEN_LIFE_MS,
    ignoreFetchAbort: true,
    // Not `auth({ type: "installation" })`, which ignores the base URL and would send the App's JWT to github.com.
    fetchMethod: async (installation_id) => {
      const { apps } = (await this.#probot.auth()).rest;
      const { data } = await counted(apps.createInstallationAccessToken({ installation_id, request: timeLimit() }));
      return { token: data.token, mintedAtMs: Date.now() };
    },
  });
  #identity: AppIdentity | undefined;

  constructor(probot: Probot, settings: Settings["github"], throttle?: Throttle, found?: Found) {
    this.#found = found;
    this.#probot = probot;
    this.#apiUrl = settings.apiUrl;
    this.#shadow = settings.shadow;
    this.#throttle = throttle;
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

  async token(installationId: number): Promise<string> {
    return (await this.#tokens.forceFetch(installationId)).token;
  }

  /** For how many milliseconds the rest of the quota is withheld from background work. */
  reserveLasts(installationId: number): number {
    return Math.max(0, (this.#refills.get(installationId) ?? 0) - Date.now());
  }

  /** Without a guard, or in shadow mode, the client can only read. */
  async repo(ref: RepoRef, guard?: WriteGuard, urgency: Urgency = "ordinary"): Promise<RepoApi> {
    const octokit = this.#client(ref.installationId, guard && { ref, guard, urgency });
    return { octokit, at: { owner: ref.owner, repo: ref.repo }, app: await this.identity() };
  }

  /** Can only read. A write goes through `repo`, which knows whether its repository is in shadow mode. */
  client(installationId: number): Octokit {
    return this.#client(installationId, undefined);
  }

  /** Reads are conditional, so unchanged responses cost no quota. Writes are paced. */
  #client(installationId: number, writer: { ref: RepoRef; guard: WriteGuard; urgency: Urgency } | undefined): Octokit {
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
      const limited = await this.#throttle?.limitedFor(installationId);
      if (limited) throw new Throttled(limited);
      if (isWrite && writer) await this.#awaitTurn(installationId, options, writer.urgency);

      const known = url ? this.#responses.find(url) : undefined;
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
        await this.#noteQuota(installationId, response.headers);
        if (url) this.#responses.keep(url, response);
        return response;
      } catch (error) {
        if (known && isGitHubError(error, 304)) {
          const answer = known.open();
          return { ...answer, headers: { ...answer.headers, date: error.response?.headers.date?.toString() } };
        }
        if (isGitHubError(error, 401)) this.#dropToken(installationId);
        await this.#throttle?.limit(installationId, rateLimitDelay(error) ?? 0);
        throw error;
      }
    });
    octokit.hook.wrap("request", (send, options) => {
      const ask = async () => send(options);
      return doubtingLoss(() => keyOf(options), options.url, ask, this.#responses, this.#found);
    });
    return octokit;
  }

  #dropToken(installationId: number): void {
    const { mintedAtMs = Date.now() } = this.#tokens.peek(installationId) ?? {};
    if (Date.now() - mintedAtMs >= TOKEN_LAG_MS) this.#tokens.delete(installationId);
  }

  async #awaitTurn(
    installationId: number,
    { method, url }: { method: string; url: string },
    urgency: Urgency,
  ): Promise<void> {
    // A merge skips the wait, while the facts that allowed it are still true.
    const isMerge = url.endsWith("/merge") || (method === "PATCH" && url.includes("/git/refs/"));
    const goesAtOnce = isMerge || urgency === "retraction";
    const claim = url.endsWith("/reactions") ? "command" : urgency;
    const wait = await this.#throttle?.bookWrite(installationId, claim, goesAtOnce ? Infinity : PATIENCE_MS);
    if (!wait || goesAtOnce) return;
    if (wait > PATIENCE_MS) throw new Throttled(wait);
    await pause(wait);
  }

  async #noteQuota(installationId: number, headers: GitHubHeaders): Promise<void> {
    if ((headers["x-ratelimit-resource"] ?? "core") !== "core") return;
    const [left, whole, reset] = ["remaining", "limit", "reset"].map((part) => Number(headers[`x-ratelimit-${part}`]));
    if (left === undefined || !whole || !reset) return;
    if (left < whole * RESERVE) this.#refills.set(installationId, reset * 1000);
    if (left === 0) await this.#throttle?.limit(installationId, reset * 1000 - Date.now());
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
