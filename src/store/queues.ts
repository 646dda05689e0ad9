import { type JobsOptions, Queue } from "bullmq";
import type { Redis } from "ioredis";
import { type PullRef, pullKey, type RepoRef } from "../lib/pull-ref.ts";
import type { InboxEvent } from "./pull-record.ts";
import type { PushInboxEvent } from "./pushes.ts";
import { Schedulers } from "./schedulers.ts";
import { decode, encode, versioned } from "./store.ts";

export const QUEUE_PREFIX = "slipway:queue";

/** A webhook, cut down to what to enqueue and the facts that only the webhook has. */
export type WebhookEvent =
  /** `echoable`: the event tells Slipway nothing new when Slipway itself is the sender. */
  | { type: "pull"; repo: RepoRef; number: number; notes: InboxEvent[]; sender: string; echoable: boolean }
  | { type: "issue"; repo: RepoRef; number: number; notes: InboxEvent[] }
  | { type: "commit"; repo: RepoRef; sha: string; notes: InboxEvent[]; forPushes?: PushInboxEvent }
  | { type: "branch"; repo: RepoRef; branch: string; isDefault: boolean; forPushes?: PushInboxEvent }
  | { type: "tag"; repo: RepoRef; forPushes: PushInboxEvent }
  | { type: "installed"; installationId: number; owner: string; repos: RepoRef[] | "all" }
  /** Somebody's access may have changed, to one repository or to any of an installation's. */
  | { type: "access"; installationId: number; repoId?: number }
  | { type: "uninstalled"; repos: RepoRef[] }
  /** Renamed, transferred, archived, suspended or the reverse: one repository, or all of an installation's. */
  | { type: "changed"; installationId: number; repoId?: number };

export interface WebhookJob {
  delivery: string;
  receivedAt: number;
  happening: WebhookEvent;
}

/** The controllers of a pull request, each with its own queue and lease. */
export const PULL_CONTROLLERS = ["pull", "runs", "staging", "review"] as const;
/** These controllers work on a whole repository, under `PUSHES_NUMBER`. */
export const REPO_CONTROLLERS = ["push", "queue", "schedule"] as const;
export const CONTROLLERS = [...PULL_CONTROLLERS, ...REPO_CONTROLLERS, "issue", "base", "release"] as const;
export type Controller = (typeof CONTROLLERS)[number];

export interface ReconcileRequest {
  pull: PullRef;
  /** The webhook that led to this, for the logs. */
  delivery?: string;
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
/** Work on throwaway clusters that belongs to no reconcile. */
export const CLUSTERS_QUEUE = "clusters";
/** The jobs that BullMQ's schedulers make, one for each tick of a schedule. */
export const TICKS_QUEUE = "ticks";
/** Reconciles of the pull controller that nobody is waiting for. */
export const BACKGROUND_QUEUE = "background";
/** Reconciles of the pull controller that may have to close a green gate. */
export const URGENT_QUEUE = "urgent";
/** Wakes the reconciles that wait in line to write to GitHub. */
export const TURNS_QUEUE = "turns";
const WORK_QUEUES = [
  ...CONTROLLERS,
  URGENT_QUEUE,
  BACKGROUND_QUEUE,
  ADOPTIONS_QUEUE,
  SWEEP_QUEUE,
  CLUSTERS_QUEUE,
  TICKS_QUEUE,
  TURNS_QUEUE,
] as const;
type WorkQueue = (typeof WORK_QUEUES)[number];
export const QUEUES = [EVENTS_QUEUE, ...WORK_QUEUES];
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

export class WorkQueues {
  readonly #queues: Record<WorkQueue, Queue>;
  readonly schedulers: Schedulers;

  constructor(redis: Redis) {
    const queues = WORK_QUEUES.map((name) => [name, openQueue(name, redis)]);
    this.#queues = Object.fromEntries(queues);
    this.schedulers = new Schedulers(this.#queues[TICKS_QUEUE]);
  }

  /** Requests for one pull request are deduplicated. One that arrives during a reconcile causes another reconcile. */
  async enqueue(controller: Controller, job: ReconcileRequest): Promise<void> {
    const deduplication = { id: pullKey(job.pull), keepLastIfActive: true };
    await this.#add(controller, "pass", job, { deduplication });
  }

  /** Requeues after a delay, replacing the timer that the last reconcile set. */
  enqueueAfter(controller: Controller, job: ReconcileRequest, delay: number): Promise<void> {
    return this.#setTimer(controller, job, delay, { name: "timer", replace: true });
  }

  /** For a reconcile that couldn't run. A separate timer, so that the reconcile in its way can't postpone it. */
  retry(controller: Controller, job: ReconcileRequest, delay: number): Promise<void> {
    return this.#setTimer(controller, job, delay, { name: "retry", replace: true });
  }

  /** Joins a timer that is already waiting, so that further requests never postpone the reconcile. */
  within(controller: Controller, job: ReconcileRequest, delay: number): Promise<void> {
    return this.#setTimer(controller, job, delay, { name: "surge", replace: false });
  }

  /** A separate job, since a delayed reconcile would swallow the requests enqueued meanwhile. */
  #setTimer(controller: Controller, job: ReconcileRequest, delay: number, timer: { name: string; replace: boolean }) {
    const deduplication = { id: `${timer.name}-${pullKey(job.pull)}`, replace: timer.replace, keepLastIfActive: true };
    return this.#add(controller, TIMER_JOB, job, { deduplication, delay });
  }

  /** A reconcile of the pull controller that waits behind no backlog, since GitHub's button works while a gate is green. */
  async urgently(job: ReconcileRequest, delay = 0): Promise<void> {
    const deduplication = { id: pullKey(job.pull), keepLastIfActive: true };
    await this.#add(URGENT_QUEUE, "pass", job, { deduplication, delay });
  }

  /** A reconcile of the pull controller that yields workers and GitHub's rate limit to all other work. */
  async inBackground(job: ReconcileRequest, delay = 0): Promise<void> {
    const deduplication = { id: pullKey(job.pull), keepLastIfActive: true };
    await this.#add(BACKGROUND_QUEUE, "pass", job, { deduplication, delay });
  }

  /** The delay can be hours, so this job mustn't swallow the requests enqueued meanwhile. */
  async forFirstChecks(job: ReconcileRequest, delay: number): Promise<void> {
    if (delay === 0) return this.inBackground(job);
    await this.#add(BACKGROUND_QUEUE, "pass", job, { deduplication: { id: `first-${pullKey(job.pull)}` }, delay });
  }

  async adopt(job: AdoptionJob): Promise<void> {
    await this.#add(ADOPTIONS_QUEUE, "adopt", job, PERSISTENTLY);
  }

  /** Has the warm pool filled, and released clusters removed. A follow-up only carries on with what has begun. */
  async keepPool(delay = 0, isFollowUp = false): Promise<void> {
    const name = isFollowUp ? "follow-up" : "pool";
    await this.#add(CLUSTERS_QUEUE, name, {}, { deduplication: { id: name, keepLastIfActive: true }, delay });
  }

  async giveTurns(): Promise<void> {
    await this.#add(
      TURNS_QUEUE,
      "turns",
      {},
      { ...PERSISTENTLY, deduplication: { id: "turns", keepLastIfActive: true } },
    );
  }

  /** Replaces the timer that the last turns set. */
  async giveTurnsAfter(delay: number): Promise<void> {
    await this.#add(
      TURNS_QUEUE,
      TIMER_JOB,
      {},
      { deduplication: { id: "timer", replace: true, keepLastIfActive: true }, delay },
    );
  }

  /** However many workers ask, one sweep runs in each period. */
  async sweep(periodMs: number): Promise<void> {
    await this.#add(SWEEP_QUEUE, "sweep", {}, { deduplication: { id: "sweep", ttl: Math.ceil(periodMs * 0.9) } });
  }

  async close(): Promise<void> {
    await Promise.all(Object.values(this.#queues).map((queue) => queue.close()));
  }

  async #add(queue: WorkQueue, name: string, job: object, options: JobsOptions): Promise<void> {
    await this.#queues[queue].add(name, versioned(job), options);
  }
}

/** A reconcile that waits for an archived or suspended repository to come back. */
interface Parked {
  lane: Controller;
  number: number;
  /** The pull request has nothing on a cluster any more. */
  vacated?: true;
}

const parkedKey = ({ repoId }: RepoRef) => `slipway:parked:${repoId}`;
const parkedField = ({ lane: controller, number }: Parked) => `${controller}:${number}`;

export async function park(redis: Redis, controller: Controller, pull: PullRef, vacated?: true): Promise<void> {
  const parked: Parked = { lane: controller, number: pull.number, vacated };
  await redis.hset(parkedKey(pull), parkedField(parked), encode(parked));
}

export const parkedReconciles = async (redis: Redis, repo: RepoRef): Promise<Parked[]> =>
  (await redis.hvals(parkedKey(repo))).map(decode<Parked>);

export async function unpark(redis: Redis, repo: RepoRef, reconciles: Parked[]): Promise<void> {
  if (reconciles.length > 0) await redis.hdel(parkedKey(repo), ...reconciles.map(parkedField));
}
