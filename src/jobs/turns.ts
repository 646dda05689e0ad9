// Gives the reconciles whose writes were held back their turns, as each installation's allowance permits.

import type { Services } from "../features/shared/services.ts";
import { firstInLine } from "../policy/allowance.ts";
import { leaseName } from "../store/held.ts";

export async function giveTurns(services: Services): Promise<void> {
  const { held, workQueues } = services;
  const waits = await Promise.all((await held.installations()).map((id) => giveTurnsIn(services, id)));
  const soonest = Math.min(...waits);
  if (soonest < Infinity) await workQueues.giveTurnsAfter(soonest);
}

/** Gives the milliseconds until the next turn. */
async function giveTurnsIn({ held, throttle, workQueues }: Services, installationId: number): Promise<number> {
  const limitedMs = await throttle.limitedFor(installationId);
  if (limitedMs > 0) return limitedMs;
  const waiters = new Set(await held.waiting(installationId));
  for (;;) {
    let soonest = Infinity;
    let isMoving = false;
    for (const waiter of firstInLine([...waiters], await throttle.written(installationId))) {
      const { controller, request, worth } = waiter;
      const by = leaseName(controller, request.pull);
      const { isBooked, waitMs } = await throttle.book({ repo: request.pull, worth, by, patienceMs: 0, isTurn: true });
      soonest = Math.min(soonest, waitMs);
      if (!isBooked) continue;
      // In this order, so that a crash can repeat a turn but not lose it.
      await workQueues.enqueue(controller, request);
      await held.remove(controller, request.pull, waiter);
      isMoving = waiters.delete(waiter);
      break;
    }
    if (!isMoving) return soonest;
  }
}
