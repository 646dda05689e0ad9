// Each installation's allowance on GitHub, shared by all workers.
import { randomUUID } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import type { Redis } from "ioredis";
import type { PullRef, RepoRef } from "../lib/pull-ref.ts";
import { type Limit, PRECEDENCE_MS, QUIET_REPOSITORY, ROOM, rankOf, type Worth } from "../policy/allowance.ts";
import { leaseName, lineKey } from "./held.ts";
import type { Controller } from "./queues.ts";
import { Store } from "./store.ts";

/** GitHub counts a write when it arrives, a little after it is booked. */
const HOUR_MS = 3_610_000;
/** Long enough for a reconcile to start and to read. */
const TURN_MS = 30_000;
const GIVE_WAY_POLL_MS = 50;
/** A turn holds the rank of its booked write, and then this, which no rank reaches. */
const USED_TURN = "100";

// On Redis's clock. Answers whether the write is booked, and how long it has to wait. The holder of a turn has one
// write booked already, and needn't join the line again for the next.
const BOOK = `
local pace, hour, line, turn = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local ask = cjson.decode(ARGV[1])
local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local held = not ask.isTurn and tonumber(redis.call("GET", turn))
if held and held <= ask.rank then
  redis.call("SET", turn, "${USED_TURN}", "KEEPTTL")
  return { 1, 0 }
end

local free = math.max(tonumber(redis.call("GET", pace) or "0"), now) + ask.interval
local wait = math.max(0, free - now - ask.interval * ask.burst)
redis.call("ZREMRANGEBYSCORE", hour, 0, now - ${HOUR_MS})
local most, used = ask.most, redis.call("ZCARD", hour)
if most > 0 and used >= most then
  local own = 0
  for _, write in ipairs(redis.call("ZRANGE", hour, 0, -1)) do
    if string.sub(write, 1, #ask.prefix) == ask.prefix then own = own + 1 end
  end
  if own < ask.quietUnder then most = math.max(most, ask.quietMost) end
  if used >= most then
    wait = math.max(wait, redis.call("ZRANGE", hour, used - most, used - most, "WITHSCORES")[2] + ${HOUR_MS} - now)
  end
end

if ask.isForced then wait = 0
elseif wait > ask.patience then return { 0, wait }
elseif not (ask.isTurn or held) and redis.call("ZCOUNT", line, ask.rank, "+inf") > 0 then return { 0, wait } end
redis.call("SET", pace, string.format("%d", free), "PX", string.format("%d", free - now))
redis.call("ZADD", hour, string.format("%d", now + wait), ask.prefix .. ask.id)
redis.call("PEXPIRE", hour, ${HOUR_MS} + wait)
if ask.isTurn then redis.call("SET", turn, ask.rank, "PX", ${TURN_MS}) end
return { 1, wait }`;

const PRECEDE = `
redis.call("ZREMRANGEBYSCORE", KEYS[1], 0, ARGV[2])
redis.call("ZADD", KEYS[1], string.format("%d", ARGV[2] + ARGV[3]), ARGV[1])
redis.call("PEXPIRE", KEYS[1], ARGV[3])`;

const SLOW = `
local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local free = math.max(tonumber(redis.call("GET", KEYS[1]) or "0"), now) + ARGV[1]
redis.call("SET", KEYS[1], string.format("%d", free), "PX", string.format("%d", free - now))`;

const LONGER = `if redis.call("PTTL", KEYS[1]) < tonumber(ARGV[1]) then redis.call("SET", KEYS[1], "", "PX", ARGV[1]) end`;

const limitKey = (installationId: number, limit: Limit) =>
  `slipway:limited:${installationId}${limit === "all" ? "" : `:${limit}`}`;
/** The reconciles that may be about to close a green gate, with the end of their precedence as the score. */
const precedenceKey = ({ installationId }: Booking["repo"]) => `slipway:precedence:${installationId}`;
const hurriedKey = (by: string) => `slipway:hurried:${by}`;
const paceKey = ({ installationId }: Booking["repo"]) => `slipway:pace:${installationId}`;
const turnKey = (by: string) => `slipway:turn:${by}`;
const hourKey = (installationId: number) => `slipway:written:${installationId}`;

export interface Pacing {
  /** 0 turns pacing off, by the hour too. */
  writesPerMinute: number;
  writesPerHour: number;
}

export interface Booking {
  repo: Pick<RepoRef, "installationId" | "repoId">;
  worth: Worth;
  /** The lease of the reconcile that writes. */
  by: string;
  /** The write is booked only if its wait is within this. At `Infinity` it is counted, and waits for nothing. */
  patienceMs: number;
  /** Books it for the next write of that reconcile, which has waited in line. */
  isTurn?: boolean;
}

export class ThrottleStore extends Store {
  readonly #pacing: Pacing;
  /** A reconcile makes many requests at once, and one Redis read serves them all. */
  readonly #looks = new Map<string, Promise<number>>();

  constructor(redis: Redis, pacing: Pacing) {
    super(redis);
    this.#pacing = pacing;
  }

  /** For how many more milliseconds GitHub refuses the installation. */
  limitedFor(installationId: number, limit: Limit = "all"): Promise<number> {
    const key = limitKey(installationId, limit);
    const look =
      this.#looks.get(key) ??
      this.redis
        .pttl(key)
        .then((left) => Math.max(0, left))
        .finally(() => this.#looks.delete(key));
    this.#looks.set(key, look);
    return look;
  }

  async limit(installationId: number, forMs: number, limit: Limit = "all"): Promise<void> {
    if (forMs > 0) await this.redis.eval(LONGER, 1, limitKey(installationId, limit), Math.ceil(forMs));
  }

  /** A write that isn't booked may wait for others that are in line, whatever `waitMs` says. */
  async book({ repo, worth, by, patienceMs, isTurn = false }: Booking): Promise<{ isBooked: boolean; waitMs: number }> {
    const { writesPerMinute, writesPerHour } = this.#pacing;
    if (writesPerMinute === 0) return { isBooked: true, waitMs: 0 };
    const { installationId, repoId } = repo;
    const isForced = patienceMs === Infinity;
    const shareOf = (share: number) => Math.ceil(writesPerHour * share);
    const ask = {
      ...{ isTurn, isForced, patience: isForced ? 0 : patienceMs, rank: rankOf(worth) },
      ...{ interval: Math.ceil(60_000 / writesPerMinute), burst: ROOM[worth].burst, most: shareOf(ROOM[worth].share) },
      ...{ quietUnder: shareOf(QUIET_REPOSITORY.under), quietMost: shareOf(QUIET_REPOSITORY.share) },
      ...{ prefix: `${repoId}:`, id: randomUUID().slice(0, 13) },
    };
    const keys = [paceKey(repo), hourKey(installationId), lineKey(installationId), turnKey(by)];
    const [booked, waitMs = 0] = (await this.redis.eval(BOOK, 4, ...keys, JSON.stringify(ask))) as number[];
    return { isBooked: booked === 1, waitMs };
  }

  /** Has lesser writes wait for that pull request's reconcile, until `endPrecedence` or for `PRECEDENCE_MS`. */
  async givePrecedence(pull: PullRef): Promise<void> {
    if (this.#pacing.writesPerMinute === 0) return;
    await this.redis.eval(PRECEDE, 1, precedenceKey(pull), leaseName("pull", pull), Date.now(), PRECEDENCE_MS);
  }

  async endPrecedence(pull: PullRef): Promise<void> {
    if (this.#pacing.writesPerMinute > 0) await this.redis.zrem(precedenceKey(pull), leaseName("pull", pull));
  }

  /** A command waits for the lease of this controller, so its reconcile gives way to nobody for now. */
  async hurry(controller: Controller, pull: PullRef): Promise<void> {
    if (this.#pacing.writesPerMinute === 0) return;
    await this.redis.set(hurriedKey(leaseName(controller, pull)), "", "PX", PRECEDENCE_MS);
  }

  /** Holds a booked write while others have precedence and its reconcile has none. Gives the milliseconds it waited. */
  async giveWay({ repo, by, patienceMs }: Pick<Booking, "repo" | "by" | "patienceMs">): Promise<number> {
    const { writesPerMinute } = this.#pacing;
    if (writesPerMinute === 0) return 0;
    const start = Date.now();
    let waitedMs = 0;
    for (; waitedMs < patienceMs; waitedMs = Date.now() - start) {
      const [ahead, isHurried] = await Promise.all([
        this.redis.zrangebyscore(precedenceKey(repo), Date.now(), "+inf"),
        this.redis.exists(hurriedKey(by)),
      ]);
      if (ahead.length === 0 || ahead.includes(by) || isHurried) break;
      await pause(GIVE_WAY_POLL_MS);
    }
    // Writes that waited go out together. Unless the pace counts them anew, that minute could pass GitHub's limit.
    const lateMs = Math.min(waitedMs, Math.ceil(60_000 / writesPerMinute));
    if (lateMs > 0) await this.redis.eval(SLOW, 1, paceKey(repo), lateMs);
    return waitedMs;
  }

  /** Whether a write is booked for that reconcile, and has yet to be made. */
  async hasTurn(by: string): Promise<boolean> {
    return ((await this.redis.get(turnKey(by))) ?? USED_TURN) !== USED_TURN;
  }

  /** The last hour's writes, by repository. */
  async written(installationId: number): Promise<Map<number, number>> {
    const written = new Map<number, number>();
    for (const write of await this.redis.zrangebyscore(hourKey(installationId), Date.now() - HOUR_MS, "+inf")) {
      const repoId = Number.parseInt(write, 10);
      written.set(repoId, (written.get(repoId) ?? 0) + 1);
    }
    return written;
  }
}
