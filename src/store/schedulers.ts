// BullMQ's job schedulers, one for each schedule. A scheduler makes its next tick only when a worker takes the last
// one, so an outage of any length leaves one tick waiting.
import type { Job, Queue } from "bullmq";
import { nextTickMs, type Timing } from "../config/triggers.ts";
import type { RepoRef } from "../lib/pull-ref.ts";
import { opened, type Versioned, versioned } from "./store.ts";

export interface TickJob {
  repo: RepoRef;
  schedule: string;
}

/** A tick's id ends in the time at which it was due, which stays the same if another worker has to take it over. */
export const tickOf = ({ id = "", data }: Job<Versioned<TickJob>>) => ({
  ...opened(data),
  dueAtMs: Number(id.split(":").at(-1)),
});

/** BullMQ starts at once from a date that has just passed, and then keeps to those times instead. */
const START_MARGIN_MS = 1000;

const schedulerId = ({ repoId }: RepoRef, schedule: string) => `${repoId}-${schedule}`;

export class Schedulers {
  readonly #queue: Queue;

  constructor(queue: Queue) {
    this.#queue = queue;
  }

  /** Leaves a scheduler that is right alone, since replacing it would drop a tick that is waiting. */
  async keep({ installationId, repoId, owner, repo: name }: RepoRef, schedule: string, timing: Timing): Promise<void> {
    const repo = { installationId, repoId, owner, repo: name };
    const id = schedulerId(repo, schedule);
    const known = await this.#queue.getJobScheduler(id);
    if ("cron" in timing ? known?.pattern === timing.cron : known?.every === timing.everyMs) return;
    if (known) await this.#queue.removeJobScheduler(id);
    const repeat =
      "cron" in timing
        ? { pattern: timing.cron, tz: "UTC" }
        : { every: timing.everyMs, startDate: nextTickMs(timing, Date.now() + START_MARGIN_MS) };
    await this.#queue.upsertJobScheduler(id, repeat, { name: "tick", data: versioned<TickJob>({ repo, schedule }) });
  }

  async remove(repo: RepoRef, schedule: string): Promise<void> {
    await this.#queue.removeJobScheduler(schedulerId(repo, schedule));
  }
}
