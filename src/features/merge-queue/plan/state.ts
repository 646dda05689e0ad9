// What the planner stores of one branch's queue, is told and answers. It knows commits only as names.
import type { BranchQueue, ChainLink, Link, QueueItem } from "../../../store/merge-queue-record.ts";

export type CandidateResult =
  | { state: "pending" | "passed" }
  /** `retests`: how often an entry that seems to be the cause is tried again before it is ejected. */
  | { state: "failed"; retests: number };

export interface World {
  /** The tip of the base branch. */
  base: string;
  entries: QueueItem[];
  /** By commit, for the trials. A commit that is absent is pending. */
  verdicts: Record<string, CandidateResult>;
  /** Nothing is built, started, ejected or landed. */
  frozen: boolean;
  /** The largest batch. */
  batch: number;
  /** Of the latest entries, the share that failed. */
  badShare?: number;
  depth: number;
}

export type QueueAction =
  /** Merge the entries in order, each into the last successful merge, and then call `afterExtending`. */
  | { do: "extend"; onto: string; entries: QueueItem[] }
  /** Land the links, the last of which has passed, and then call `afterLanding`. */
  | { do: "land"; links: Link[] }
  /** The entry failed at that commit. It is to be left out of `entries` from now on. */
  | { do: "eject"; link: Link }
  | { do: "wait" };

/** Without a commit, the entry conflicts with what it was to be merged into. */
export type Built = { key: string; commit: string | undefined };

export const emptyQueue = (base: string): BranchQueue => ({
  version: 1,
  base,
  chain: [],
  trials: [],
  building: [],
  aside: [],
  retested: [],
  landed: [],
});

export const keysOf = (items: { key: string }[]): string[] => items.map(({ key }) => key);

function withChain(queue: BranchQueue, chain: ChainLink[]): BranchQueue {
  const keys = keysOf(chain);
  const trials = chain.map(({ commit }) => commit).filter((commit) => queue.trials.includes(commit));
  const alone = trials.filter((commit) => queue.alone?.includes(commit));
  return {
    ...queue,
    chain,
    trials,
    alone: alone.length > 0 ? alone : undefined,
    aside: queue.aside.map(({ key, behind }) => ({ key, behind: behind.filter((ahead) => keys.includes(ahead)) })),
  };
}

export const keepFirst = (queue: BranchQueue, count: number): BranchQueue =>
  withChain(queue, queue.chain.slice(0, count));

export function afterExtending(queue: BranchQueue, built: Built[]): BranchQueue {
  const chain = [...queue.chain];
  let { aside } = queue;
  for (const { key, commit } of built) {
    const asked = queue.building.find((entry) => entry.key === key);
    if (!asked) continue;
    aside = aside.filter((entry) => entry.key !== key);
    if (commit !== undefined) chain.push({ key, commit, lands: asked.lands });
    else if (chain.length > 0) aside.push({ key, behind: keysOf(chain) });
  }
  return { ...queue, chain, aside, building: [] };
}

export const afterLanding = (queue: BranchQueue, count: number, base: string): BranchQueue => ({
  ...withChain(queue, queue.chain.slice(count)),
  base,
  landed: [...queue.landed, ...keysOf(queue.chain.slice(0, count))],
});

function followBase(queue: BranchQueue, base: string): BranchQueue {
  if (base === queue.base) return queue;
  const count = queue.chain.findIndex(({ commit }) => commit === base) + 1;
  return count > 0 ? afterLanding(queue, count, base) : { ...keepFirst(queue, 0), base };
}

/** Drops whatever the base's moves and the entries' changes have outdated. */
export function catchUp(stored: BranchQueue, world: World): BranchQueue {
  const entries = new Map(world.entries.map((entry) => [entry.key, entry]));
  const followed = followBase(stored, world.base);
  const outdated = followed.chain.findIndex(({ key, lands }) => entries.get(key)?.lands !== lands);
  const queue = outdated < 0 ? followed : keepFirst(followed, outdated);
  const hasPriority = (key: string) => entries.get(key)?.priority;
  return {
    ...queue,
    building: [],
    aside: queue.aside
      .filter(({ key }) => entries.has(key))
      .map(({ key, behind }) => ({ key, behind: hasPriority(key) ? behind.filter(hasPriority) : behind })),
    retested: queue.retested.filter((key) => entries.has(key)),
    suspect:
      entries.has(queue.suspect ?? "") && !queue.landed.includes(queue.suspect ?? "") ? queue.suspect : undefined,
    landed: queue.landed.filter((key) => entries.has(key)),
  };
}

/** The entries that have no link, in the order in which they get one. */
export function waitingIn(queue: BranchQueue, world: World): QueueItem[] {
  const placed = new Set([...keysOf(queue.chain), ...queue.landed]);
  return world.entries
    .filter(({ key }) => !placed.has(key))
    .sort((a, b) => Number(b.priority) - Number(a.priority) || a.since - b.since || (a.key < b.key ? -1 : 1));
}

export const isSetAside = (queue: BranchQueue, key: string): boolean =>
  queue.aside.some((entry) => entry.key === key && entry.behind.length > 0);

/** Each trial's verdict, and how many links it covers, shortest first. */
export const trialsIn = (queue: BranchQueue, world: World) =>
  queue.chain.flatMap(({ commit }, index) =>
    queue.trials.includes(commit)
      ? [{ length: index + 1, ...(world.verdicts[commit] ?? { state: "pending" as const }) }]
      : [],
  );

/** Cuts a line into batches of one kind. `sizeOf` takes a batch's index. */
export function batchesOf<Item extends Pick<QueueItem, "lands">>(
  line: Item[],
  sizeOf: (index: number) => number,
): Item[][] {
  const batches: Item[][] = [];
  for (const item of line) {
    const last = batches.at(-1);
    if (last && last.length < sizeOf(batches.length - 1) && last[0]?.lands === item.lands) last.push(item);
    else batches.push([item]);
  }
  return batches;
}
