// Runs one reconcile of one controller under its lease, and schedules the next.

import type { Job } from "bullmq";
import { reconcilePushes } from "../features/ci/pushes/controller.ts";
import { reconcileRuns } from "../features/ci/runs/controller.ts";
import { reconcileSchedules } from "../features/ci/schedules/controller.ts";
import { reviewCommits } from "../features/manifest-review/compare.ts";
import { reconcileReview } from "../features/manifest-review/controller.ts";
import { reconcileQueue } from "../features/merge-queue/controller/index.ts";
import { reconcileReleases } from "../features/release-notes/controller.ts";
import { isInterruption, retryDelay } from "../features/shared/retry.ts";
import type { ReconcileContext, Reconciler, Services } from "../features/shared/services.ts";
import { reconcileStaging } from "../features/staging/controller/index.ts";
import { runClusters } from "../features/staging/e2e/index.ts";
import { HeldBack, Throttled } from "../github/errors.ts";
import { reconcileEnded } from "../lib/metric-events.ts";
import type { Worth } from "../policy/allowance.ts";
import { isShadowed } from "../policy/shadow.ts";
import { leaseName } from "../store/held.ts";
import { withLease } from "../store/lease.ts";
import { BACKGROUND_QUEUE, type Controller, type ReconcileRequest, TIMER_JOB, URGENT_QUEUE } from "../store/queues.ts";
import { opened, type Versioned } from "../store/store.ts";
import { reconcileBases } from "./base/controller.ts";
import { reconcileIssue } from "./issue.ts";
import { assertAllowance, priorityOf } from "./priority.ts";
import { confirmQueueEntry, reconcilePull } from "./pull/controller.ts";
import { assertUnmoved, explainsFailure, locate } from "./relocate.ts";
import { reconcileInShadow } from "./shadow/index.ts";
import { clearTrouble, MAX_FAILURES, reportTrouble } from "./trouble.ts";

const RECONCILERS: Record<Controller, Reconciler> = {
  pull: reconcilePull,
  runs: (ctx) => reconcileRuns({ ...ctx, runClusters }),
  staging: reconcileStaging,
  issue: reconcileIssue,
  base: reconcileBases,
  review: reconcileReview,
  push: reconcilePushes,
  schedule: reconcileSchedules,
  release: (ctx) => reconcileReleases(ctx, reviewCommits),
  queue: (ctx) => reconcileQueue(ctx, confirmQueueEntry),
};
const CALL_GITHUB: Controller[] = ["pull", "issue", "push", "queue", "base", "release"];

/** Most reconciles hold the lease for less, and a command may be waiting. */
const BUSY_RETRY_MS = 100;
/** Jitter for rate-limited work, so that more urgent work comes back sooner. */
const spreadMs = (worth: Worth, isBackground: boolean) => (worth === "command" ? 200 : isBackground ? 20_000 : 2000);

export async function runReconcile(
  services: Services,
  controller: Controller,
  job: Job<Versioned<ReconcileRequest>>,
): Promise<void> {
  const { workQueues, redis, settings, pulls, held, throttle } = services;
  const { pull: asked, delivery, failures = 0 } = opened(job.data);
  if (job.name === TIMER_JOB) return workQueues.enqueue(controller, job.data);

  const log = services.log.child({ delivery, lane: controller, pull: `${asked.owner}/${asked.repo}#${asked.number}` });
  const [isBackground, isUrgent] = [job.queueName === BACKGROUND_QUEUE, job.queueName === URGENT_QUEUE];
  const retry = (failed: number, delay: number) => {
    const again = { pull: asked, delivery, failures: failed };
    return isBackground ? workQueues.inBackground(again, delay) : workQueues.retry(controller, again, delay);
  };
  const began = performance.now();
  const seconds = () => (performance.now() - began) / 1000;
  let worth: Worth = "result";
  let keepsPrecedence = false;
  try {
    const [ref, priority] = await Promise.all([
      locate(services, controller, asked),
      priorityOf(services, controller, asked, isBackground),
      // A webhook has done so already, unless an earlier reconcile has ended since.
      isUrgent && throttle.givePrecedence(asked),
    ]);
    worth = priority.worth;
    if (!ref) return;
    if (CALL_GITHUB.includes(controller)) await assertAllowance(services, ref, priority);

    const enqueue = (other: Controller) => workQueues.enqueue(other, { pull: ref, delivery });
    const again = await withLease(redis, leaseName(controller, ref), settings.leaseMs, async (lease) => {
      const last = await pulls.beginReconcile(lease, controller, ref);
      const ctx = { ...services, log, ref, lease, failures, ...last, worth, enqueue };
      const result = await reconcile({ ...ctx, assertUnmoved: () => assertUnmoved(ctx, ref) }, controller).catch(
        async (error: unknown) => {
          if (!(error instanceof HeldBack)) throw error;
          // Under the lease, so that a later reconcile which finishes the work finds it in line, and takes it out.
          const request = { pull: ref, delivery, failures };
          await held.add({ controller, request, repoId: ref.repoId, worth: error.worth, sinceMs: Date.now() });
          await pulls.holdReconcile(lease, controller, ref);
          return "held" as const;
        },
      );
      if (result === "held") return result;
      if (last.resumed) await held.remove(controller, ref);
      await pulls.endReconcile(lease, controller, ref);
      // Under the lease, so that this timer can't replace a later reconcile's.
      if (result) await workQueues.enqueueAfter(controller, { pull: ref, delivery }, result);
      return result;
    });
    log.debug({ again }, "Pass ended");
    keepsPrecedence = again === "busy";
    if (again === "held") return await workQueues.giveTurns();
    if (again === "busy" && isUrgent)
      return await workQueues.urgently({ pull: asked, delivery, failures }, BUSY_RETRY_MS);
    if (again === "busy") return await retry(failures, BUSY_RETRY_MS * (worth === "command" ? 1 : 5));
    if (again === 0) await enqueue(controller);
    reconcileEnded(controller, "done", seconds());
  } catch (error) {
    if (error instanceof Throttled)
      return retry(failures, Math.ceil(error.delayMs + Math.random() * spreadMs(worth, isBackground)));
    reconcileEnded(controller, "failed", seconds());
    if (await explainsFailure(services, controller, asked, error)) return;
    if (failures >= MAX_FAILURES) {
      log.error({ err: error }, "Gave up on a pass");
      // Throwing lists the job among the failed jobs, where an admin can retry it.
      throw error;
    }
    const delay = retryDelay(error, failures);
    log.warn({ err: error, retryInMs: delay }, "A pass failed");
    await retry(failures + (isInterruption(error) ? 0 : 1), delay);
  } finally {
    if (isUrgent && !keepsPrecedence) await throttle.endPrecedence(asked);
  }
}

async function reconcile(ctx: ReconcileContext, controller: Controller): Promise<number | undefined> {
  if (isShadowed(ctx.settings, ctx.ref)) return reconcileInShadow(ctx, controller);
  try {
    const again = await RECONCILERS[controller](ctx);
    await clearTrouble(ctx, controller);
    return again;
  } catch (error) {
    if (!isInterruption(error)) await reportTrouble(ctx, controller, error);
    throw error;
  }
}
