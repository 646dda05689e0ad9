// A reconcile's priority under GitHub's rate limits, and whether it may read now.

import { stagingTrouble } from "../features/shared/plan/state.ts";
import type { Services } from "../features/shared/services.ts";
import { Throttled } from "../github/errors.ts";
import type { PullRef } from "../lib/pull-ref.ts";
import type { Worth } from "../policy/allowance.ts";
import { commandStateOf } from "../policy/command-log.ts";
import { leaseName } from "../store/held.ts";
import { hasCommands } from "../store/pull-record.ts";
import type { Controller } from "../store/queues.ts";

/** While its writes wait in line, a pull request is read no more often for its checks and pods. */
const READ_IN_LINE_MS = 60_000;

interface Priority {
  worth: Worth;
  /** Nobody waits for it, and no green gate may have to close. */
  isDeferrable: boolean;
  /** For how long there is no point in reading it. */
  restMs?: number;
}

export async function priorityOf(
  { pulls, held, throttle }: Services,
  controller: Controller,
  ref: PullRef,
  isBackground: boolean,
): Promise<Priority> {
  if (controller !== "pull" && controller !== "issue")
    return { worth: controller === "queue" ? "merge" : "result", isDeferrable: false };
  const [{ events }, record, staged, waiter] = await Promise.all([
    pulls.inbox(ref),
    pulls.record(ref),
    pulls.stagingStatus(ref),
    held.find(controller, ref),
  ]);
  const trouble = stagingTrouble(staged);
  const isUntold = trouble !== undefined && trouble !== record?.shownTrouble;
  if (events.some(hasCommands) || record?.owesEffects || isUntold) return { worth: "command", isDeferrable: false };
  const hasNewHead = events.some(({ type }) => type === "opened" || type === "pushed");
  const isDeferrable = isBackground && !hasNewHead && !record?.gate?.mayBeGreen;
  const mayMatter = events.length > 0 || record?.gate?.mayBeGreen || commandStateOf(record?.ledger ?? []).merge;
  const rests = waiter && !mayMatter && !(await throttle.hasTurn(leaseName(controller, ref)));
  const restMs = rests ? waiter.atMs + READ_IN_LINE_MS - Date.now() : 0;
  return { worth: controller === "issue" ? "cosmetic" : "result", isDeferrable, restMs };
}

/** Requeues before reading if rate limited. A reconcile whose writes must wait still reads, and starts its jobs. */
export async function assertAllowance(
  { throttle, github }: Services,
  { installationId }: PullRef,
  priority: Priority,
): Promise<void> {
  const saved = priority.isDeferrable ? github.reserveLasts(installationId) : 0;
  const wait = Math.max(await throttle.limitedFor(installationId), saved, priority.restMs ?? 0);
  if (wait > 0) throw new Throttled(wait);
}
