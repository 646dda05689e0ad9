// Runs one pass of one lane under its lease, and arranges the next.
import type { Job } from "bullmq";
import { Throttled, type Urgency } from "../github/throttle.ts";
import { passEnded } from "../metrics/events.ts";
import { pullKey } from "../pull-ref.ts";
import { opened, type Versioned } from "../store/format.ts";
import { withLease } from "../store/lease.ts";
import { BACKGROUND_QUEUE, type Lane, TIMER_JOB, type WakeJob } from "../store/queues.ts";
import { reconcileIssue } from "./issue.ts";
import { reconcilePull } from "./pull/reconcile.ts";
import { reconcilePushes } from "./push/reconcile.ts";
import { reconcileQueue } from "./queue/reconcile.ts";
import { isInterruption, retryDelay } from "./retry.ts";
import { reconcileReview } from "./review/lane.ts";
import { reconcileRuns } from "./runs/reconcile.ts";
import type { Pass, Reconciler, Services } from "./services.ts";
import { reconcileStaging } from "./staging/reconcile.ts";
import { clearTrouble, MOST_FAILURES, reportTrouble } from "./trouble.ts";
import { assertAllowance, rankOf } from "./urgency.ts";
import { explainsFailure, locate } from "./whereabouts.ts";

const RECONCILERS: Record<Lane, Reconciler> = {
  pull: reconcilePull,
  runs: reconcileRuns,
  staging: reconcileStaging,
  issue: reconcileIssue,
  review: reconcileReview,
  push: reconcilePushes,
  queue: reconcileQueue,
};
const CALL_GITHUB: Lane[] = ["pull", "issue", "push", "queue"];

/** Most passes take less, and a command may be waiting for this one. */
const BUSY_RETRY_MS = 100;
/** Work that was put off comes back spread over this long, the more urgent sooner. */
const SPREAD_MS: Record<Urgency, number> = { retraction: 0, command: 200, ordinary: 2000, background: 20_000 };

export async function runPass(services: Services, lane: Lane, job: Job<Versioned<WakeJob>>): Promise<void> {
  const { wakes, redis, settings, pulls } = services;
  const { pull: asked, delivery, failures = 0 } = opened(job.data);
  if (job.name === TIMER_JOB) return wakes.now(lane, job.data);

  const log = services.log.child({ delivery, lane, pull: `${asked.owner}/${asked.repo}#${asked.number}` });
  const isBackground = job.queueName === BACKGROUND_QUEUE;
  const retry = (failed: number, delay: number) => {
    const again = { pull: asked, delivery, failures: failed };
    return isBackground ? wakes.inBackground(again, delay) : wakes.retry(lane, again, delay);
  };
  const began = performance.now();
  const seconds = () => (performance.now() - began) / 1000;
  let urgency: Urgency = "ordinary";
  try {
    const [ref, rank] = await Promise.all([locate(services, lane, asked), rankOf(services, lane, asked, isBackground)]);
    urgency = rank.urgency;
    if (!ref) return;
    if (CALL_GITHUB.includes(lane)) await assertAllowance(services, ref, rank);

    const wake = (other: Lane) => wakes.now(other, { pull: ref, delivery });
    const again = await withLease(redis, `${lane}:${pullKey(ref)}`, settings.leaseMs, async (lease) => {
      const resumed = await pulls.beginPass(lease, lane, ref);
      const result = await reconcile({ ...services, log, ref, lease, failures, resumed, urgency, wake }, lane);
      await pulls.endPass(lease, lane, ref);
      // Under the lease, so that it can't replace the timer of a later pass.
      if (result) await wakes.later(lane, { pull: ref, delivery }, result);
      return result;
    });
    log.debug({ again }, "Pass ended");
    if (again === "busy") return await retry(failures, BUSY_RETRY_MS * (urgency === "command" ? 1 : 5));
    if (again === 0) await wake(lane);
    passEnded(lane, "done", seconds());
  } catch (error) {
    if (error instanceof Throttled)
      return retry(failures, Math.ceil(error.delayMs + Math.random() * SPREAD_MS[urgency]));
    passEnded(lane, "failed", seconds());
    if (await explainsFailure(services, lane, asked, error)) return;
    if (failures >= MOST_FAILURES) {
      log.error({ err: error }, "Gave up on a pass");
      // So that it stands among the failed jobs, where an admin can retry it.
      throw error;
    }
    const delay = retryDelay(error, failures);
    log.warn({ err: error, retryInMs: delay }, "A pass failed");
    await retry(failures + (isInterruption(error) ? 0 : 1), delay);
  }
}

async function reconcile(pass: Pass, lane: Lane): Promise<number | undefined> {
  try {
    const again = await RECONCILERS[lane](pass);
    await clearTrouble(pass, lane);
    return again;
  } catch (error) {
    if (!isInterruption(error)) await reportTrouble(pass, lane, error);
    throw error;
  }
}
