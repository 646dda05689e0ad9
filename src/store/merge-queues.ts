// A repository's merge queues, one for each base branch.
import type { Redis } from "ioredis";
import type { BranchQueue } from "../policy/queue/planner.ts";
import type { Freeze, Proof, QueueView, Ticket } from "../policy/queue/ticket.ts";
import type { WantedRun } from "../policy/runs.ts";
import type { PullRef, RepoRef } from "../pull-ref.ts";
import { decode, decodeIfAny, encode } from "./format.ts";
import type { Lease, RedisCommand } from "./lease.ts";

/** A commit under test. */
export interface Candidate {
  commit: string;
  tree: string;
  /** The tip of the base branch when its test began. */
  base: string;
  ref: string;
  /** Absent until `ref` is on GitHub. */
  startedAtMs?: number;
  members: Pick<Ticket, "number" | "head" | "title">[];
  proofs: Proof[];
  passedOnHead: string[];
  expected: string[];
  refusal?: string;
  /** The branch whose name leaves no room for `ref`. */
  clash?: string | undefined;
  /** How many passes have tried to land it, and met only refusals that may pass. */
  refusedRounds?: number | undefined;
  /** Its open gate, to be closed unless it lands. */
  gateId?: number | undefined;
  isPublic: boolean;
  writesCache: boolean;
  runs: WantedRun[];
  /** Check runs to cancel if it is superseded. */
  openChecks: number[];
  timed?: true;
}

export interface BranchRecord {
  branch: string;
  plan: BranchQueue;
  candidates: Candidate[];
  /** Keys of the tickets that have landed or been ejected, until their pull requests take them back. */
  done: Record<string, "landed" | "ejected">;
  /** By ticket, the files in which it conflicts with one ahead of it. */
  conflicts: Record<string, string[]>;
  /** A squash or rebase that GitHub may have made, with the tree that it should give. */
  landing?: { key: string; number: number; tree: string } | undefined;
  proofs: Proof[];
  /** By ticket. */
  views: Record<string, QueueView>;
}

export interface QueueRecord {
  branches: BranchRecord[];
  /** Every ref that may exist on GitHub. */
  refs: string[];
  /** The seconds that the last few candidates took to pass. */
  durations: number[];
  /** The date of the last commit that was built. Each build has a later one, and so a name of its own. */
  stampedAt: number;
}

const KEEP_IDLE_SECONDS = String(30 * 86_400);

const key = (part: "merge-queue" | "tickets" | "freezes", { repoId }: Pick<RepoRef, "repoId">) =>
  `slipway:${part}:${repoId}`;

/** For the step that stores the pull request's record. */
export const ticketCommand = (pull: PullRef, ticket: Ticket | undefined): RedisCommand =>
  ticket
    ? ["HSET", key("tickets", pull), String(pull.number), encode(ticket)]
    : ["HDEL", key("tickets", pull), String(pull.number)];

export const runsOf = (record: QueueRecord | undefined): WantedRun[] =>
  record?.branches.flatMap(({ candidates }) => candidates.flatMap(({ runs }) => runs)) ?? [];

const IF_LATER = `
local stored, given = redis.call("HGET", KEYS[1], ARGV[1]), cjson.decode(ARGV[2])
stored = stored and cjson.decode(stored)
if stored and given.by and (stored.at > given.at or (stored.at == given.at and stored.id > given.id)) then return 0 end
return redis.call("HSET", KEYS[1], ARGV[1], ARGV[2])`;

export class MergeQueueStore {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async record(repo: Pick<RepoRef, "repoId">): Promise<QueueRecord | undefined> {
    return decodeIfAny(await this.#redis.get(key("merge-queue", repo)));
  }

  save(lease: Lease, repo: RepoRef, record: QueueRecord): Promise<void> {
    const expiry = record.branches.length + record.refs.length > 0 ? [] : ["EX", KEEP_IDLE_SECONDS];
    return lease.write([["SET", key("merge-queue", repo), encode(record), ...expiry]]);
  }

  /** Should the repository come back, its freezes are recalled from their refs. */
  async forget(repo: RepoRef): Promise<void> {
    await this.#redis.del(key("merge-queue", repo), key("freezes", repo), key("tickets", repo));
  }

  async tickets(repo: Pick<RepoRef, "repoId">): Promise<Ticket[]> {
    return (await this.#redis.hvals(key("tickets", repo)))
      .map(decode<Ticket>)
      .sort((a, b) => a.since - b.since || a.number - b.number);
  }

  /** Undefined unless the branch's queue is frozen. */
  async freeze(repo: Pick<RepoRef, "repoId">, branch: string): Promise<Freeze | undefined> {
    const freeze = decodeIfAny<Freeze>(await this.#redis.hget(key("freezes", repo), branch));
    return freeze?.frozen ? freeze : undefined;
  }

  /** A person's word counts only if it is the latest. Slipway's own halt always does. */
  async setFreeze(lease: Lease, repo: RepoRef, branch: string, freeze: Freeze): Promise<void> {
    lease.assertHeld();
    await this.#redis.eval(IF_LATER, 1, key("freezes", repo), branch, encode(freeze));
  }
}
