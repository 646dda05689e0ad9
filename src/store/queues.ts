import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { type PullRef, pullKey, type RepoRef } from "../pull-ref.ts";
import { type Versioned, versioned } from "./format.ts";
import type { Note } from "./pull-record.ts";
import type { PushNote } from "./pushes.ts";

export const QUEUE_PREFIX = "slipway:queue";

/** A webhook, cut down to whom it wakes and what it alone knows. */
export type Happening =
  /** `echoable`: it tells Slipway nothing when Slipway itself is the sender. */
  | { type: "pull"; repo: RepoRef; number: number; notes: Note[]; sender: string; echoable: boolean }
  | { type: "issue"; repo: RepoRef; number: number; notes: Note[] }
  | { type: "commit"; repo: RepoRef; sha: string; notes: Note[]; forPushes?: PushNote }
  | { type: "branch"; repo: RepoRef; branch: string; isDefault: boolean; forPushes?: PushNote }
  | { type: "installed"; installationId: number; owner: string; repos: RepoRef[] | "all" }
  /** Somebody's access may have changed, to one repository or to any of an installation's. */
  | { type: "access"; installationId: number; repoId?: number | undefined }
  | { type: "uninstalled"; repos: RepoRef[] }
  /** Renamed, transferred, archived, suspended or the reverse: one repository, or all of an installation's. */
  | { type: "changed"; installationId: number; repoId?: number };

export interface WebhookJob {
  delivery: string;
  receivedAt: number;
  happening: Happening;
}

/** The things that are reconciled for a pull request, each in its own queue and under its own lease. */
export const PULL_LANES = ["pull", "runs", "staging", "review"] as const;
/** These work on a whole repository, under the number that no pull request has. */
export const REPOSITORY_LANES = ["push", "queue"] as const;
export const LANES = [...PULL_LANES, ...REPOSITORY_LANES, "issue"] as const;
export type Lane = (typeof LANES)[number];

export interface WakeJob {
  pull: PullRef;
  /** The webhook that led to this, for the logs. */
  delivery?: string | undefined;
  failures?: number;
}

/** Repositories whose open pull requests are to get their first checks. */
export interface AdoptionJob {
  delivery: string;
  repos: RepoRef[];
}

export const EVENTS_QUEUE = "events";
export const ADOPTIONS_QUEUE = "adoptions";
export const SWEEP_QUEUE = "sweep";
/** Passes of the pull lane that nobody is waiting for. */
export const BACKGROUND_QUEUE = "background";
export const QUEUES = [EVENTS_QUEUE, ...LANES, BACKGROUND_QUEUE, ADOPTIONS_QUEUE, SWEEP_QUEUE];
export const TIMER_JOB = "timer";

export const PERSISTENTLY = { attempts: 1000, backoff: { type: "custom" } };
const KEPT_FAILURES = { count: 1000, age: 7 * 86_400 };

export function openQueue<Job>(name: string, connection: Redis): Queue<Job, unknown, string, Job, unknown, string> {
  const defaultJobOptions = { removeOnComplete: true, removeOnFail: KEPT_FAILURES };
  // The connection reports its own errors.
  return new Queue<Job, unknown, string, Job, unknown, string>(name, {
    connection,
    prefix: QUEUE_PREFIX,
    defaultJobOptions,
    streams: { events: { maxLen: 100 } },
  }).on("error", () => {});
}

export class Wakes {
  readonly #queues: Record<Lane, Queue<Versioned<WakeJob>>>;
  readonly #background: Queue<Versioned<WakeJob>>;
  readonly #adoptions: Queue<Versioned<AdoptionJob>>;
  readonly #sweeps: Queue<Versioned<object>>;

  constructor(redis: Redis) {
    this.#queues = {
      pull: openQueue("pull", redis),
      runs: openQueue("runs", redis),
      staging: openQueue("staging", redis),
      issue: openQueue("issue", redis),
      review: openQueue("review", redis),
      push: openQueue("push", redis),
      queue: openQueue("queue", redis),
    };
    this.#background = openQueue(BACKGROUND_QUEUE, redis);
    this.#adoptions = openQueue(ADOPTIONS_QUEUE, redis);
    this.#sweeps = openQueue(SWEEP_QUEUE, redis);
  }

  /** Wake-ups for one pull request collapse into one, and one that arrives during a pass causes another. */
  async now(lane: Lane, job: WakeJob): Promise<void> {
    const deduplication = { id: pullKey(job.pull), keepLastIfActive: true };
    await this.#queues[lane].add("pass", versioned(job), { deduplication });
  }

  /** When a pass wants to look again. It replaces what the last pass wanted. */
  later(lane: Lane, job: WakeJob, delay: number): Promise<void> {
    return this.#setTimer(lane, job, delay, { name: "timer", replace: true });
  }

  /** For a pass that couldn't be done. Apart from `later`, since the pass that was in its way mustn't put it off. */
  retry(lane: Lane, job: WakeJob, delay: number): Promise<void> {
    return this.#setTimer(lane, job, delay, { name: "retry", replace: true });
  }

  /** It joins one that is already waiting, so that more of them never put the pass off. */
  within(lane: Lane, job: WakeJob, delay: number): Promise<void> {
    return this.#setTimer(lane, job, delay, { name: "surge", replace: false });
  }

  /** A job of its own, since a delayed pass would swallow the wake-ups that come meanwhile. */
  async #setTimer(lane: Lane, job: WakeJob, delay: number, timer: { name: string; replace: boolean }): Promise<void> {
    const deduplication = { id: `${timer.name}-${pullKey(job.pull)}`, replace: timer.replace, keepLastIfActive: true };
    await this.#queues[lane].add(TIMER_JOB, versioned(job), { deduplication, delay });
  }

  /** A pass of the pull lane that gives way to all others, for workers and for GitHub's allowance. */
  async inBackground(job: WakeJob, delay = 0): Promise<void> {
    const deduplication = { id: pullKey(job.pull), keepLastIfActive: true };
    await this.#background.add("pass", versioned(job), { deduplication, delay });
  }

  /** Its turn can be hours away, so it mustn't swallow the wake-ups that come meanwhile. */
  async forFirstChecks(job: WakeJob, delay: number): Promise<void> {
    if (delay === 0) return this.inBackground(job);
    await this.#background.add("pass", versioned(job), { deduplication: { id: `first-${pullKey(job.pull)}` }, delay });
  }

  async adopt(job: AdoptionJob): Promise<void> {
    await this.#adoptions.add("adopt", versioned(job), PERSISTENTLY);
  }

  /** However many workers ask, one sweep runs in each period. */
  async sweep(periodMs: number): Promise<void> {
    await this.#sweeps.add("sweep", versioned({}), { deduplication: { id: "sweep", ttl: Math.ceil(periodMs * 0.9) } });
  }

  async close(): Promise<void> {
    await Promise.all(
      [...Object.values(this.#queues), this.#background, this.#adoptions, this.#sweeps].map((queue) => queue.close()),
    );
  }
}
