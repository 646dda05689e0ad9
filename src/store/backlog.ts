import type { Redis } from "ioredis";
import { type Backlog, firstInLine } from "../policy/allowance.ts";
import { HeldStore } from "./held.ts";
import { type Pacing, ThrottleStore } from "./throttle.ts";

/** For the pages and `doctor`. With `repoId`, only that repository's waiters count. Books nothing. */
export async function readBacklog(
  redis: Redis,
  pacing: Pacing,
  installationId: number,
  repoId?: number,
): Promise<Backlog> {
  const throttle = new ThrottleStore(redis, pacing);
  const [refusedMs, all] = await Promise.all([
    throttle.limitedFor(installationId),
    new HeldStore(redis).waiting(installationId),
  ]);
  const waiters = all.filter((each) => (repoId ?? each.repoId) === each.repoId);
  const last = firstInLine(waiters, new Map()).at(-1);
  if (!last || pacing.writesPerMinute === 0) return { refusedMs, waiting: waiters.length, waitMs: 0 };
  const { waitMs } = await throttle.book({ repo: last.request.pull, worth: last.worth, by: "nobody", patienceMs: -1 });
  return {
    refusedMs,
    waiting: waiters.length,
    waitMs: Math.max(waitMs, (waiters.length * 60_000) / pacing.writesPerMinute),
  };
}
