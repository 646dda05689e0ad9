// What the workers share of GitHub: the allowance for writes, the line for it, and the token.
import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { Tokens } from "../../src/github/tokens.ts";
import { giveTurns } from "../../src/jobs/turns.ts";
import { WORTHS } from "../../src/policy/allowance.ts";
import { gitHubCache } from "../../src/store/github-cache.ts";
import { HeldStore } from "../../src/store/held.ts";
import { ThrottleStore } from "../../src/store/throttle.ts";
import { startRedis } from "../support/redis.ts";

const MINUTE = 60_000;
let server;
let redis;
beforeAll(async () => {
  server = await startRedis();
  redis = server.client;
});
beforeEach(() => redis.flushall());
afterAll(() => server.remove());

const paced = (writesPerMinute, writesPerHour = 0) => new ThrottleStore(redis, { writesPerMinute, writesPerHour });
/** Only the hour holds anything back. */
const hourly = () => paced(6000, 100);
const book = (throttle, worth, { repoId = 7, installationId = 1, patienceMs = 2000, by = "pull:7-1" } = {}) =>
  throttle.book({ repo: { installationId, repoId }, worth, by, patienceMs });

/** How many more writes of that worth go. */
async function spend(throttle, worth, options) {
  let count = 0;
  while ((await book(throttle, worth, options)).isBooked) count++;
  return count;
}

describe("a green gate's news", () => {
  const [green, other] = [1, 2].map((number) => ({ installationId: 1, repoId: 7, number }));
  const giveWay = (throttle, number, patienceMs = 100) =>
    throttle.giveWay({ repo: other, by: `pull:7-${number}`, patienceMs });

  it("holds the writes of other pull requests, until it ends or they have a command", async () => {
    const throttle = paced(60);
    expect(await giveWay(throttle, 2)).toBe(0);
    await throttle.givePrecedence(green);
    expect(await giveWay(throttle, 1)).toBe(0);
    expect(await giveWay(throttle, 2)).toBeGreaterThanOrEqual(100);
    await throttle.hurry("pull", other);
    expect(await giveWay(throttle, 2)).toBe(0);
    expect(await giveWay(throttle, 3)).toBeGreaterThanOrEqual(100);
    await throttle.endPrecedence(green);
    expect(await giveWay(throttle, 3)).toBe(0);
  });

  it("leaves no room for a larger burst after the writes that it held", async () => {
    const throttle = paced(1);
    await book(throttle, "result");
    const freeAt = async () => Number(await redis.get("slipway:pace:1"));
    const before = await freeAt();
    await throttle.givePrecedence(green);
    expect((await giveWay(throttle, 2)) + before).toBe(await freeAt());
  });
});

describe("writes", () => {
  it("go in a burst, and are then spaced, for each installation", async () => {
    const waits = [];
    while (waits.length < 11) waits.push((await book(paced(1), "result", { patienceMs: 60 * MINUTE })).waitMs);
    expect(waits.map((wait) => Math.round(wait / MINUTE))).toEqual([...Array(8).fill(0), 1, 2, 3]);
    expect(await book(paced(1), "result", { installationId: 2 })).toEqual({ isBooked: true, waitMs: 0 });
    expect(await book(paced(0), "result")).toEqual({ isBooked: true, waitMs: 0 });
  });

  it("of more worth still go when the rest must wait, by the minute and by the hour", async () => {
    const spendAll = async (throttle, installationId) => {
      const counts = [];
      for (const worth of WORTHS.slice(0, -1)) counts.push(await spend(throttle, worth, { installationId }));
      return counts;
    };
    expect(await spendAll(paced(1), 1)).toEqual([7, 1, 4, 4, 2]);
    expect(await spendAll(hourly(), 2)).toEqual([80, 2, 4, 8, 3]);
    const { waitMs } = await book(hourly(), "command", { installationId: 2 });
    expect(Math.round(waitMs / MINUTE)).toBe(60);
    expect(await book(hourly(), "retraction", { installationId: 2, patienceMs: Infinity })).toEqual({
      isBooked: true,
      waitMs: 0,
    });
  });

  it("of a quiet repository still go when a busy one has spent its share of the hour", async () => {
    await spend(hourly(), "gate");
    expect(await spend(hourly(), "cosmetic", { repoId: 70 })).toBe(5);
  });
});

describe("the line", () => {
  const hold = (repoId, number, worth, sinceMs) => {
    const pull = { installationId: 1, repoId, owner: "harbour", repo: "greeter", number };
    return new HeldStore(redis).add({ controller: "pull", request: { pull }, repoId, worth, sinceMs });
  };

  async function turns(throttle) {
    const given = { order: [], timerMs: undefined };
    const workQueues = {
      enqueue: async (_, { pull }) => given.order.push(`${pull.repoId}#${pull.number}`),
      giveTurnsAfter: async (ms) => Object.assign(given, { timerMs: ms }),
    };
    await giveTurns({ held: new HeldStore(redis), throttle, workQueues });
    return given;
  }

  it("goes by worth, then takes the repositories in turn, and each one's oldest first", async () => {
    await Promise.all([hold(7, 1, "result", 2), hold(7, 2, "result", 1), hold(7, 3, "result", 3)]);
    await Promise.all([hold(8, 1, "result", 8), hold(8, 2, "result", 9), hold(7, 4, "gate", 10)]);
    expect(await turns(paced(1))).toEqual({ order: ["7#4", "8#1", "7#2", "8#2", "7#1", "7#3"], timerMs: undefined });
    expect(await redis.keys("slipway:[hl][ei]*")).toEqual([]);
  });

  it("is jumped only by a worthier write, and a turn has its first write paid for", async () => {
    const throttle = paced(1);
    await hold(7, 2, "result", 1);
    expect((await book(throttle, "result")).isBooked).toBe(false);
    expect((await book(throttle, "gate")).isBooked).toBe(true);
    await turns(throttle);
    await spend(throttle, "command");
    expect(await spend(throttle, "result", { by: "pull:7-2" })).toBe(1);
  });

  it("waits for as long as the allowance is spent", async () => {
    await spend(hourly(), "result");
    await hold(7, 1, "result", 1);
    const { order, timerMs } = await turns(hourly());
    expect([order, Math.round(timerMs / MINUTE)]).toEqual([[], 60]);
  });
});

it("one worker's rate limit is every worker's, for that installation, and is never shortened", async () => {
  const [one, other] = [paced(0), paced(0)];
  await one.limit(1, 10 * MINUTE);
  await other.limit(1, MINUTE);
  await other.limit(2, MINUTE, "graphql");
  expect([Math.round((await other.limitedFor(1)) / MINUTE), await other.limitedFor(2)]).toEqual([10, 0]);
});

describe("a token", () => {
  function workers() {
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => vi.useRealTimers());
    let minted = 0;
    const later = (ms) => vi.setSystemTime(Date.now() + ms);
    const start = (key = "the key") => {
      later(1);
      const tokens = new Tokens(async () => `ghs_secret${++minted}`, gitHubCache(redis, key).tokens);
      later(1);
      return tokens;
    };
    return { start, later };
  }

  it("is the same for workers that ask at once, and is encrypted in Redis", async () => {
    const { start } = workers();
    const all = [start(), start(), start()];
    expect(new Set(await Promise.all(all.map((each) => each.get(1)))).size).toBe(1);
    expect(await redis.get("slipway:token:1")).not.toMatch(/ghs_|Z2hz/);
  });

  it("is replaced once for all when GitHub refuses it", async () => {
    const { start, later } = workers();
    const [one, other] = [start(), start()];
    expect([await one.get(1), await other.get(1)]).toEqual(["ghs_secret1", "ghs_secret1"]);
    later(MINUTE);
    for (const each of [one, other]) each.drop(1);
    expect([await one.get(1), await other.get(1)]).toEqual(["ghs_secret2", "ghs_secret2"]);
  });

  it("is new after a restart, and for a worker with another key", async () => {
    const { start } = workers();
    const [first, rekeyed] = [start(), start("another key")];
    expect([await first.get(1), await rekeyed.get(1), await start().get(1)]).toEqual(
      [1, 2, 3].map((n) => `ghs_secret${n}`),
    );
  });
});
