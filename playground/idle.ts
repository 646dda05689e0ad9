// Whether Slipway has work left, asked through BullMQ's public API.
import { type Job, Queue } from "bullmq";
import type { Redis } from "ioredis";
import { EVENTS_QUEUE, QUEUE_PREFIX, QUEUES } from "../src/store/queues.ts";

/** A reconcile that finds its lease taken, or fails once, is requeued within this. Longer timers aren't waited for. */
const MAX_REQUEUE_MS = 500;

const PULL_QUEUES = ["pull", "urgent", "background", "review"];

export class QueueProbe {
  readonly #redis: Redis;
  readonly #queues = new Map<string, Queue>();

  /** It has a connection of its own, which sends a round of questions in one write, so that no job moves between them. */
  constructor(redis: Redis) {
    this.#redis = redis.duplicate({ enableAutoPipelining: true }).on("error", () => {});
  }

  queue(name: string): Queue {
    // The probe writes nothing, and can be made while Redis is away.
    const passive = { skipMetasUpdate: true, skipVersionCheck: true, skipWaitingForReady: true };
    const queue =
      this.#queues.get(name) ??
      new Queue(name, { connection: this.#redis, prefix: QUEUE_PREFIX, ...passive }).on("error", () => {});
    this.#queues.set(name, queue);
    return queue;
  }

  /** Whether a job is waiting or running in any of these queues. */
  async hasJobs(names: readonly string[] = QUEUES): Promise<boolean> {
    const counts = names.map((name) => this.queue(name).getJobCountByTypes("waiting", "prioritized", "active"));
    return (await Promise.all(counts)).some(Boolean);
  }

  /** Whether a reconcile waits for the end of a surge, or to try a taken lease again. */
  async hasWorkDue(): Promise<boolean> {
    const timers = (await Promise.all(["pull", "urgent"].map((name) => this.queue(name).getDelayed()))).flat();
    return timers.some((timer) => timer.deduplicationId?.startsWith("surge-") || isShort(timer));
  }

  /** Whether a webhook or a push to a base is unprocessed, or a reconcile of the pull request with this key is running or about to. */
  async isBusyWith(key: string): Promise<boolean> {
    const answers = PULL_QUEUES.map((name) => this.queue(name)).flatMap((queue) => [
      ...[key, `surge-${key}`].map((id) => queue.getDeduplicationJobId(id)),
      ...[`retry-${key}`, `timer-${key}`].map((id) => isDueSoon(queue, id)),
    ]);
    return (await Promise.all([this.hasJobs([EVENTS_QUEUE, "base"]), ...answers])).some(Boolean);
  }

  disconnect(): void {
    this.#redis.disconnect();
  }
}

async function isDueSoon(queue: Queue, deduplicationId: string): Promise<boolean> {
  const id = await queue.getDeduplicationJobId(deduplicationId);
  if (!id) return false;
  const timer = await queue.getJob(id);
  // A timer that has fired since the first question has enqueued a reconcile.
  if (!timer) return id !== (await queue.getDeduplicationJobId(deduplicationId));
  return isShort(timer);
}

const isShort = ({ opts }: Job): boolean => (opts.delay ?? 0) <= MAX_REQUEUE_MS;
