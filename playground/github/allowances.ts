// What each installation has spent of GitHub's smallest allowances. They are enforced only by the `limits` fault.
import { ApiError } from "./errors.ts";
import type { Faults, Injected } from "./faults.ts";
import type { Actor, Installation } from "./model.ts";
import { taps } from "./taps.ts";

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
const QUOTA = 5000;

export type Resource = "core" | "graphql";

export interface Request {
  resource: Resource;
  /** A REST call other than GET or HEAD, or a mutation. */
  isWrite: boolean;
}

/** GitHub doesn't say which writes create content, so here all do. */
const SECONDARY: { most: number; withinMs: number; costOf(request: Request): number }[] = [
  { most: 80, withinMs: MINUTE_MS, costOf: ({ isWrite }) => Number(isWrite) },
  { most: 500, withinMs: HOUR_MS, costOf: ({ isWrite }) => Number(isWrite) },
  { most: 900, withinMs: MINUTE_MS, costOf: ({ resource, isWrite }) => (resource !== "core" ? 0 : isWrite ? 5 : 1) },
  { most: 2000, withinMs: MINUTE_MS, costOf: ({ resource, isWrite }) => (resource === "core" ? 0 : isWrite ? 5 : 1) },
];

export const QUOTA_SPENT = "API rate limit exceeded for installation.";

export const secondaryLimit = (forMs: number): Injected => ({
  error: new ApiError(403, "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."),
  headers: { "retry-after": String(Math.ceil(forMs / 1000)) },
  afterWrite: false,
});

interface Quota {
  used: number;
  resetAt: number;
}

interface Spending extends Partial<Record<Resource, Quota>> {
  /** While the limits are enforced, the requests of the last hour. */
  recent: (Request & { at: number })[];
}

export class Allowances {
  readonly #faults: Faults;
  readonly #spending = new Map<Installation, Spending>();

  constructor(faults: Faults) {
    this.#faults = faults;
  }

  /** Counts a request against the secondary limits, and gives its refusal if it is past one, or past REST's quota. */
  admit(actor: Actor, request: Request, now = Date.now()): Injected | undefined {
    if (actor.kind !== "installation" || !this.#faults.limits()) return undefined;
    if (request.resource === "core" && this.#quota(actor, "core", now).used >= this.#size)
      return { error: new ApiError(403, QUOTA_SPENT), headers: {}, afterWrite: false };
    const spending = this.#of(actor);
    spending.recent = spending.recent.filter(({ at }) => at > now - HOUR_MS);
    for (const { most, withinMs, costOf } of SECONDARY) {
      const counted = spending.recent.filter((each) => each.at > now - withinMs && costOf(each) > 0);
      if (costOf(request) > 0 && counted.reduce((sum, each) => sum + costOf(each), costOf(request)) > most)
        return secondaryLimit((counted[0]?.at ?? now) + withinMs - now);
    }
    spending.recent.push({ ...request, at: now });
    return undefined;
  }

  /** Charges an answered REST call. A 304 is free. */
  spendCall(actor: Actor, status: number): void {
    if (actor.kind === "installation" && status !== 304) this.#quota(actor, "core").used++;
  }

  /** Gives the reason for a refusal. */
  spendPoints(actor: Actor, points: number): string | undefined {
    if (actor.kind !== "installation") return undefined;
    const quota = this.#quota(actor, "graphql");
    if (quota.used >= this.#size) return QUOTA_SPENT;
    quota.used += points;
    taps.emit("points", points);
    return undefined;
  }

  headers(actor: Actor | undefined, resource: Resource): Record<string, string> {
    const { used, resetAt } =
      actor?.kind === "installation" ? this.#quota(actor, resource) : { used: 0, resetAt: Date.now() + HOUR_MS };
    return {
      "x-ratelimit-limit": String(this.#size),
      "x-ratelimit-remaining": String(Math.max(0, this.#size - used)),
      "x-ratelimit-used": String(used),
      "x-ratelimit-resource": resource,
      "x-ratelimit-reset": String(Math.ceil(resetAt / 1000)),
    };
  }

  get #size(): number {
    return this.#faults.limits()?.quota ?? QUOTA;
  }

  #of({ token }: Extract<Actor, { kind: "installation" }>): Spending {
    const spending = this.#spending.get(token.installation) ?? { recent: [] };
    this.#spending.set(token.installation, spending);
    return spending;
  }

  /** A quota that isn't enforced is refilled at half, since a client that reads it would hold itself back. */
  #quota(actor: Extract<Actor, { kind: "installation" }>, resource: Resource, now = Date.now()): Quota {
    const spending = this.#of(actor);
    const known = spending[resource];
    if (known && known.resetAt > now && (this.#faults.limits() || known.used < QUOTA / 2)) return known;
    spending[resource] = { used: 0, resetAt: now + HOUR_MS };
    return spending[resource];
  }
}
