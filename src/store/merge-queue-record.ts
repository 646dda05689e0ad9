import type { MergeMethod } from "../config/merge.ts";

import type { WantedRun } from "../policy/runs/planner.ts";

/** A pull request that may land. */
export interface QueueItem {
  /** A new head or a new request is a new entry. */
  key: string;
  priority: boolean;
  /** Earlier goes first. */
  since: number;
  /** `together`: the base is fast-forwarded to a tested commit. `singly`: GitHub squashes or rebases one at a time. */
  lands: "together" | "singly";
}

/** The commit that merges one entry into the link before it, or into the base. */
export interface Link {
  key: string;
  commit: string;
}

/** Stored as JSON. Every list is pruned to the entries that still stand. */
export interface BranchQueue {
  version: 1;
  base: string;
  chain: ChainLink[];
  /** The commits of `chain` that are under test, in order. A commit that leaves this list never returns. */
  trials: string[];
  /** The trials that add one entry to the base or to another trial, so that a failure can be that entry's own. */
  alone?: string[];
  /** The last entry of a failed trial, which is to get a trial of its own. */
  suspect?: string;
  /** What the last `extend` asked for. */
  building: Pick<QueueItem, "key" | "lands">[];
  /** Entries that conflicted, each with what is left of the chain that was ahead of it. */
  aside: { key: string; behind: string[] }[];
  /** An entry's key, once for each retest that it has had. */
  retested: string[];
  /** GitHub takes a moment to close what has landed, and it must not be built again meanwhile. */
  landed: string[];
}

/** One of Slipway's runs that passed on that very tree. */
export interface Proof {
  check: string;
  tree: string;
  /** The pull request that the run was for. Absent for an earlier candidate's run. */
  number?: number;
}

/** Exists only while nothing blocks the pull request and its merge is wanted. A stored format. */
export interface MergeQueueEntry extends QueueItem {
  number: number;
  head: string;
  baseBranch: string;
  method: MergeMethod;
  title: string;
  /** As in GitHub's own merge commits: `owner/branch`. */
  source: string;
  isPublic: boolean;
  authorCanWrite: boolean;
  proofs: Proof[];
  /** Other CI's checks that passed on the head. */
  passedChecks: string[];
  /** Other CI's checks that gave the head a result and weren't skipped. */
  ranChecks?: string[];
  /** The duration of its longest run, as an estimate until candidates have been timed. */
  seconds: number;
}

export interface QueueView {
  state: "queued";
  place: number;
  companions: number[];
  testing: boolean;
  /** The files in which the entry conflicts with a pull request ahead of it. */
  conflicts?: string[];
  /** Other CI's checks that should have reported on the candidate by now. */
  silent?: string[];
  minutes?: number;
  freeze?: Freeze;
}

/** A stored format. The later of a freeze and a thaw stands, in GitHub's order. */
export interface Freeze {
  frozen: boolean;
  at: number;
  id: number;
  /** Absent when Slipway halted the queue itself. */
  by?: string;
  reason?: string;
}

/** Kept from the last merge queue entry, so that a brief blocker doesn't cost the pull request its place. */
export type Turn = Pick<MergeQueueEntry, "head" | "baseBranch" | "method" | "since">;

/** A commit under test. */
export interface Candidate {
  commit: string;
  tree: string;
  /** The tip of the base branch when its test began. */
  base: string;
  ref: string;
  /** Absent until `ref` is on GitHub. */
  startedAtMs?: number;
  members: Pick<MergeQueueEntry, "number" | "head" | "title">[];
  proofs: Proof[];
  passedOnHead: string[];
  expected: string[];
  refusal?: string;
  /** An existing branch whose name prevents creating `ref`. */
  clash?: string;
  /** How many reconciles have tried to land the candidate, and met only temporary refusals. */
  refusedRounds?: number;
  /** The candidate's open gate, to be closed unless the candidate lands. */
  gateId?: number;
  isPublic: boolean;
  writesCache: boolean;
  runs: WantedRun[];
  /** Check runs to cancel if it is superseded. */
  openChecks: number[];
  timed?: true;
  /** Its last verdict, for the pages. A candidate stays while it waits for a thaw, or for those ahead of it. */
  ended?: "passed" | "failed";
}

export interface BranchRecord {
  branch: string;
  plan: BranchQueue;
  candidates: Candidate[];
  /** Keys of the entries that have landed or been ejected, until their pull requests withdraw them. */
  done: Record<string, "landed" | "ejected">;
  /** By entry key, the files in which the entry conflicts with one ahead of it. */
  conflicts: Record<string, string[]>;
  /** A squash or rebase that GitHub may have made, with the tree that it should give. */
  landing?: { key: string; number: number; tree: string };
  proofs: Proof[];
  /** By entry key. */
  views: Record<string, QueueView>;
}

export interface QueueRecord {
  branches: BranchRecord[];
  /** Every ref that may exist on GitHub. */
  refs: string[];
  /** The seconds that the last few candidates took to pass. */
  durations: number[];
  /** Whether each of the latest entries failed or landed, oldest first. */
  failures?: boolean[];
  /** The date of the last commit that was built. Each build has a later one, and so a name of its own. */
  stampedAt: number;
}

export type ChainLink = Link & Pick<QueueItem, "lands">;
