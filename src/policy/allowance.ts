// How an installation's writes share GitHub's limits, by what each is worth.

import { groupBy } from "../lib/collections.ts";
import type { Problem } from "../lib/problem.ts";
import { plural } from "../lib/text/words.ts";

/**
 * The least first. A `retraction` takes back a green gate, and waits for nothing. A `merge` leads to one, and a `gate`
 * is a head's first. A `result` is a verdict, and what is `cosmetic` only repeats what a check says.
 */
export const WORTHS = ["cosmetic", "result", "gate", "merge", "command", "retraction"] as const;
export type Worth = (typeof WORTHS)[number];

export const rankOf = (worth: Worth): number => WORTHS.indexOf(worth);
export const worthier = (one: Worth, other: Worth = one): Worth => (rankOf(one) < rankOf(other) ? other : one);

/** GraphQL has a quota of its own. Any other limit stops every call. */
export type Limit = "all" | "graphql";

/** A reconcile that starts again has to read again, so shorter waits happen in place. */
export const PATIENCE_MS = 2000;

/** News of a green gate must be read before it is known to close the gate. For so long at most, lesser writes wait. */
export const PRECEDENCE_MS = 5000;
export const givesWay = (worth: Worth): boolean => rankOf(worth) < rankOf("merge");

/**
 * How far ahead of the pace a write may go, and how much of the hour's allowance it may find spent. With sixty a
 * minute, the largest burst stays under GitHub's eighty.
 */
export const ROOM: Record<Worth, { burst: number; share: number }> = {
  cosmetic: { burst: 7, share: 0.8 },
  result: { burst: 8, share: 0.82 },
  gate: { burst: 12, share: 0.86 },
  merge: { burst: 16, share: 0.94 },
  command: { burst: 18, share: 0.97 },
  retraction: { burst: 18, share: 1 },
};

/** A repository that has written `under` this share of the hour's allowance may go on to `share`, whatever the worth. */
export const QUIET_REPOSITORY = { under: 0.05, share: 0.92 };

/** A reconcile whose write has to wait. */
export interface Waiter {
  repoId: number;
  worth: Worth;
  sinceMs: number;
}

/**
 * The first in line for each worth, the worthiest first: the oldest waiter of the repository that has written least.
 * `written` is by repository, over the last hour.
 */
export function firstInLine<Each extends Waiter>(waiters: Each[], written: ReadonlyMap<number, number>): Each[] {
  const writtenBy = ({ repoId }: Waiter) => written.get(repoId) ?? 0;
  const inOrder = waiters.toSorted(
    (a, b) => rankOf(b.worth) - rankOf(a.worth) || writtenBy(a) - writtenBy(b) || a.sinceMs - b.sinceMs,
  );
  return [...groupBy(inOrder, ({ worth }) => worth).values()].map(([first]) => first);
}

/** What an installation's work waits for. */
export interface Backlog {
  /** For how long GitHub itself refuses every call. */
  refusedMs: number;
  waiting: number;
  /** Until the last of the waiters can have its turn, at the earliest. */
  waitMs: number;
}

/** A shorter backlog is ordinary pacing, and is over before anybody has read about it. */
const NOTICEABLE_MS = 10_000;

const about = (ms: number) =>
  ms < 90_000 ? plural(Math.ceil(ms / 1000), "second") : plural(Math.round(ms / 60_000), "minute");

export function backlogProblem({ refusedMs, waiting, waitMs }: Backlog): Problem | undefined {
  if (refusedMs > 0)
    return {
      cause: `GitHub's rate limit stops Slipway for another ${about(refusedMs)}.`,
      remedy: "Nothing is lost, and it goes on by itself.",
    };
  if (waiting === 0 || waitMs < NOTICEABLE_MS) return undefined;
  return {
    cause: `Slipway is holding back ${plural(waiting, "update")} for at least ${about(waitMs)}, to stay within GitHub's limit on writes.`,
    remedy: "Nothing is lost. Closing gates, commands and merges go first, so results and comments on GitHub may lag.",
  };
}
