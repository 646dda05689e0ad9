// The way in to one scratch repository, for `doctor --live`. It has no Redis, and caches no answer.
import { setTimeout as pause } from "node:timers/promises";
import type { Settings } from "../config/settings.ts";
import { createLog } from "../lib/log.ts";
import { backoffMs } from "../lib/outage.ts";
import { GitHubApp } from "./app.ts";
import { bareClient, createProbot, timeLimit, withinTimeLimit } from "./clients.ts";
import { isGitHubError, rateLimitDelay, Throttled, unlessMissing } from "./errors.ts";
import type { RepoApi } from "./repo.ts";

/** GitHub asks for a second between writes. */
const LEAST_GAP_MS = 1000;
const RETRIES = 3;

/** Spaces the writes of one caller, and keeps every request away while a rate limit lasts. */
export class Pace {
  readonly #gapMs: number;
  readonly #longestWaitMs: number;
  #nextWriteMs = 0;
  #limitEndsMs = 0;

  constructor(writesPerMinute: number, longestWaitMs: number) {
    this.#gapMs = writesPerMinute && Math.max(LEAST_GAP_MS, 60_000 / writesPerMinute);
    this.#longestWaitMs = longestWaitMs;
  }

  /** Resolves when such a request may go. */
  async ready(kind: "read" | "write", signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    const limitedMs = this.#limitEndsMs - Date.now();
    if (limitedMs > this.#longestWaitMs) throw new Throttled(limitedMs);
    const waitMs = Math.max(limitedMs, kind === "write" ? this.#nextWriteMs - Date.now() : 0);
    if (waitMs > 0) await pause(waitMs, undefined, { signal });
  }

  /** `signal` doesn't stop a write that has begun, which could otherwise land after the cleaning up. */
  async write<T>(send: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    await this.ready("write", signal);
    return send().finally(() => {
      this.#nextWriteMs = Date.now() + this.#gapMs;
    });
  }

  limit(forMs: number): void {
    this.#limitEndsMs = Date.now() + forMs;
  }
}

export interface Manners {
  pace: Pace;
  /** For how long a request is repeated while GitHub refuses a new token. */
  patienceMs: number;
  signal?: AbortSignal;
}

export type ScratchInstallation = NonNullable<Awaited<ReturnType<typeof findInstallation>>>;

/** Only reads. Undefined when the repository doesn't exist, or the App isn't installed on it. */
export async function findInstallation(settings: Settings["github"], at: RepoApi["at"]) {
  const github = new GitHubApp(createProbot(settings, createLog("silent")), settings);
  const app = await github.identity();
  const { apps } = (await github.asApp()).rest;
  const found = await unlessMissing(apps.getRepoInstallation({ ...at, request: timeLimit() }));
  if (!found) return undefined;
  const { id, permissions, suspended_at } = found.data;
  return {
    github,
    id,
    permissions,
    isSuspended: Boolean(suspended_at),
    /** A new token, which reaches no other repository. */
    async mintToken(): Promise<string> {
      const narrowed = { installation_id: id, repositories: [at.repo], request: timeLimit() };
      return (await apps.createInstallationAccessToken(narrowed)).data.token;
    },
    connect: (token: string, manners: Manners): RepoApi => ({
      octokit: pacedClient(settings.apiUrl, token, manners),
      at,
      app,
    }),
  };
}

function pacedClient(apiUrl: string, token: string, { pace, patienceMs, signal }: Manners) {
  const octokit = bareClient(apiUrl);
  octokit.hook.wrap("request", async (send, options) => {
    const isRead = options.method === "GET" || /^\s*query\b/.test(String(options.query));
    options.headers.authorization = `token ${token}`;
    const once = () =>
      withinTimeLimit(async (timeUp) => {
        options.request = { ...options.request, signal: timeUp };
        return send(options);
      });
    const deadline = Date.now() + patienceMs;
    for (let tries = 0; ; tries++) {
      try {
        return await (isRead ? pace.ready("read", signal).then(once) : pace.write(once, signal));
      } catch (error) {
        if (!isGitHubError(error)) throw error;
        const limitedMs = rateLimitDelay(error);
        if (limitedMs !== undefined) pace.limit(limitedMs);
        // A write that failed with a 5xx may have happened, so only a read is repeated then.
        const mayWork = limitedMs !== undefined || (isRead && error.status >= 500);
        if (!(error.status === 401 ? Date.now() < deadline : mayWork && tries < RETRIES)) throw error;
        await pause(backoffMs(tries, 250, 4000), undefined, { signal });
      }
    }
  });
  return octokit;
}
