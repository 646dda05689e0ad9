// Decides the next step of one branch's merge queue. Planning again from the result gives the same answer.
import type { BranchQueue, QueueItem } from "../../../store/merge-queue-record.ts";
import { batchSize } from "./batch-size.ts";
import {
  batchesOf,
  catchUp,
  isSetAside,
  keepFirst,
  keysOf,
  type QueueAction,
  trialsIn,
  type World,
  waitingIn,
} from "./state.ts";

export { afterExtending, afterLanding, emptyQueue } from "./state.ts";

interface QueuePlan {
  queue: BranchQueue;
  action: QueueAction;
}

const wait = (queue: BranchQueue): QueuePlan => ({ queue, action: { do: "wait" } });

export function planQueue(stored: BranchQueue, world: World): QueuePlan {
  const queue = withinDepth(catchUp(stored, world), world);
  if (world.frozen) return wait(queue);
  return land(queue, world) ?? blame(queue, world) ?? test(yieldToPriority(queue, world), world);
}

/** A check that is run again, or a lowered `depth`, can leave too many trials pending. */
function withinDepth(queue: BranchQueue, world: World): BranchQueue {
  const trials = trialsIn(queue, world);
  const excess = trials.filter(({ state }) => state === "pending")[world.depth];
  if (!excess) return queue;
  return keepFirst(queue, trials.findLast(({ length }) => length < excess.length)?.length ?? 0);
}

function land(queue: BranchQueue, world: World): QueuePlan | undefined {
  // A longer trial that passed doesn't vouch for the commit to which the base would be fast-forwarded.
  const trials = trialsIn(queue, world);
  // Landing singly past a failure would take the base through a tree known to fail, and might leave it there.
  const red = queue.chain[0]?.lands === "singly" ? trials.findIndex(({ state }) => state === "failed") : -1;
  const passed = trials
    .slice(0, red < 0 ? undefined : red)
    .findLast(({ state, length }) => state === "passed" && queue.chain[length - 1]?.lands === queue.chain[0]?.lands);
  if (!passed) return undefined;
  const links = queue.chain.slice(0, passed.length).map(({ key, commit }) => ({ key, commit }));
  return { queue, action: { do: "land", links } };
}

/** A failure is an entry's own only directly on top of the base, and in a trial that was for that entry alone. */
function blame(queue: BranchQueue, world: World): QueuePlan | undefined {
  const [link] = queue.chain;
  const [trial] = trialsIn(queue, world);
  if (!link || trial?.length !== 1 || trial.state !== "failed" || !queue.alone?.includes(link.commit)) return undefined;
  const { key, commit } = link;
  if (queue.retested.filter((retested) => retested === key).length >= trial.retests) {
    return { queue: { ...keepFirst(queue, 1), suspect: undefined }, action: { do: "eject", link: { key, commit } } };
  }
  return test({ ...keepFirst(queue, 0), suspect: undefined, retested: [...queue.retested, key] }, world);
}

function yieldToPriority(queue: BranchQueue, world: World): BranchQueue {
  const urgent = keysOf(world.entries.filter(({ priority }) => priority));
  const ordinary = queue.chain.findIndex(({ key }) => !urgent.includes(key));
  if (ordinary < 0) return queue;
  const served = [...keysOf(queue.chain.slice(0, ordinary)), ...queue.landed];
  return urgent.every((key) => served.includes(key) || isSetAside(queue, key)) ? queue : keepFirst(queue, ordinary);
}

function test(queue: BranchQueue, world: World): QueuePlan {
  const trials = trialsIn(queue, world);
  const red = trials.find(({ state }) => state === "failed");
  if (!red) return stack(queue, world);
  const narrowed = { ...keepFirst(queue, red.length), suspect: undefined };
  // A shorter trial that is still running will narrow the search at no further cost.
  if (red !== trials[0]) return wait(narrowed);
  if (red.length > world.depth) return wait(withTrials(narrowed, probes(red.length, world.depth)));
  // Each entry now gets a trial. So does the last, in a new commit, since a flake may have failed the batch.
  return stack({ ...keepFirst(queue, red.length - 1), suspect: queue.chain[red.length - 1]?.key }, world);
}

/**
 * The lengths of the prefixes to try when the first `length` links fail: 1, 2 and 5 of 8. The last round of a search
 * takes `depth` links. There are no more rounds than with even parts, and a culprit near the front is found sooner.
 */
function probes(length: number, depth: number): number[] {
  const parts = depth + 1;
  let [shortest, longest] = [1, depth];
  while (longest * parts < length) [shortest, longest] = [longest, longest * parts];
  return Array.from({ length: depth }, (_, index) =>
    Math.max((index + 1) * shortest, length - (depth - index) * longest),
  );
}

function withTrials(queue: BranchQueue, lengths: number[]): BranchQueue {
  const isTried = (length: number) =>
    lengths.includes(length) || queue.trials.includes(queue.chain[length - 1]?.commit ?? "");
  const commits = (keep: (length: number, commit: string) => boolean | undefined) =>
    queue.chain.flatMap(({ commit }, index) => (isTried(index + 1) && keep(index + 1, commit) ? commit : []));
  const alone = commits((length, commit) =>
    queue.trials.includes(commit) ? queue.alone?.includes(commit) : length === 1 || isTried(length - 1),
  );
  return { ...queue, trials: commits(() => true), alone: alone.length > 0 ? alone : undefined };
}

function stack(queue: BranchQueue, world: World): QueuePlan {
  const next = buildable(queue, world);
  const first = queue.chain[0] ?? next[0];
  // A retest runs alone: it will probably fail again, and take with it whatever is stacked on it.
  const isRetest = first !== undefined && queue.retested.includes(first.key);
  const tested = trialsIn(queue, world).at(-1)?.length ?? 0;
  const room = Math.max(0, (isRetest ? 1 : world.depth) - queue.trials.length);
  // Nor is anything stacked on a suspect.
  const line = [...queue.chain, ...next];
  const suspects = line.findIndex(({ key }) => key === queue.suspect) + 1;
  const sizeOf = (index: number) => (isRetest || suspects > 0 ? 1 : batchSize(world, queue.trials.length + index));
  const batches = batchesOf(line.slice(tested, suspects || undefined), sizeOf).slice(0, room);
  const ends = batches.map((_, index) => tested + batches.slice(0, index + 1).flat().length);
  const entries = next.slice(0, Math.max(0, (ends.at(-1) ?? 0) - queue.chain.length));
  if (entries.length === 0) return wait(withTrials(queue, ends));
  return {
    queue: { ...queue, building: entries.map(({ key, lands }) => ({ key, lands })) },
    action: { do: "extend", onto: queue.chain.at(-1)?.commit ?? queue.base, entries },
  };
}

/** The waiting entries, up to the first that needs an empty chain. That entry could starve if it were overtaken. */
function buildable(queue: BranchQueue, world: World): QueueItem[] {
  const line = waitingIn(queue, world).filter(({ key }) => !isSetAside(queue, key));
  const tip = queue.chain.at(-1);
  const conflicted = keysOf(queue.aside);
  const stop = line.findIndex(
    ({ key, lands }, index) =>
      // Squashing leaves the chain's commits out of the base, which then can't be fast-forwarded along it.
      (lands === "together" && (line[index - 1] ?? tip)?.lands === "singly") ||
      // Only the bare base can show whether a conflict is the entry's own.
      (tip !== undefined && conflicted.includes(key)),
  );
  return stop < 0 ? line : line.slice(0, stop);
}

interface Place {
  /** From 1. */
  place: number;
  /** The other entries in the batch, once the batch is under test. */
  companions: string[];
  testing: boolean;
  setAside: boolean;
  /** How many CI durations remain if everything passes, counting a running one as whole. */
  rounds: number;
}

/** Each entry's place in the queue. An entry that has landed has no place. */
export function placesIn(stored: BranchQueue, world: World): Map<string, Place> {
  const queue = catchUp(stored, world);
  const trials = trialsIn(queue, world);
  const places = new Map<string, Place>();
  const add = (key: string, rounds: number, batch?: string[]) =>
    places.set(key, {
      place: places.size + 1,
      companions: batch?.filter((other) => other !== key) ?? [],
      testing: batch !== undefined,
      setAside: isSetAside(queue, key),
      rounds,
    });

  for (const [index, { length, state }] of trials.entries()) {
    const batch = keysOf(queue.chain.slice(places.size, length));
    const passed = trials.slice(index).some((trial) => trial.state === "passed");
    // A failed trial needs another run after the trials that are searching ahead of it.
    for (const key of batch) add(key, passed ? 0 : state === "failed" && index > 0 ? 2 : 1, batch);
  }

  // Nothing is stacked on a failure, a suspect or a retest, so then every slot is busy for as long as that takes.
  const held =
    trials.some(({ state }) => state === "failed") ||
    queue.suspect !== undefined ||
    queue.retested.includes(queue.chain[0]?.key ?? "");
  const longest = Math.max(0, ...[...places.values()].map(({ rounds }) => rounds));
  const busy = held ? longest * world.depth : trials.filter(({ state }) => state === "pending").length;
  const line = [...queue.chain.slice(places.size), ...waitingIn(queue, world)];
  let slot = busy;
  let previous: string | undefined = queue.chain[places.size - 1]?.lands;
  for (const batch of batchesOf(line, (index) => batchSize(world, (busy + index) % world.depth))) {
    // The chain has to empty before it can turn from `singly` to `together`.
    if (previous === "singly" && batch[0]?.lands === "together") slot = Math.ceil(slot / world.depth) * world.depth;
    const rounds = Math.floor(slot / world.depth) + 1;
    for (const { key } of batch) add(key, isSetAside(queue, key) ? Math.max(rounds, longest + 1) : rounds);
    previous = batch[0]?.lands;
    slot += 1;
  }
  return places;
}
