// The controller of a repository's merge queues.

import { unlessStatus } from "../../../github/errors.ts";
import { unique } from "../../../lib/collections.ts";
import type { BranchRecord, MergeQueueEntry, QueueRecord } from "../../../store/merge-queue-record.ts";
import { runsOf } from "../../../store/merge-queues.ts";
import { isServed, type ReconcileContext } from "../../shared/services.ts";
import { recallFreezes } from "../freeze.ts";
import { emptyQueue } from "../plan/planner.ts";
import { advanceBranch } from "./branch.ts";
import { adoptPlan, removeUnwantedRefs, strayRefs } from "./candidates.ts";
import type { Confirm, QueueContext } from "./context.ts";
import { resolveLanding } from "./land.ts";

const emptyRecord = (): QueueRecord => ({ branches: [], refs: [], durations: [], stampedAt: 0 });

export async function reconcileQueue(ctx: ReconcileContext, confirm: Confirm): Promise<number | undefined> {
  const { mergeQueues, ref } = ctx;
  const [stored, entries] = await Promise.all([mergeQueues.record(ref), mergeQueues.queueEntries(ref)]);
  if (ctx.resumed) await ctx.enqueue("runs");
  const record = stored ?? emptyRecord();
  const save = saver(ctx, record);
  await ctx.assertUnmoved();
  if (!(await isServed(ctx, ref))) {
    Object.assign(record, emptyRecord());
    await save();
    return undefined;
  }

  const api = await ctx.github.repo(ref, ctx.lease, ctx.worth);
  if (!stored) {
    const recall = recallFreezes({ ...ctx, api }).then(() => strayRefs(api));
    // A repository that is empty or gone has no refs to list.
    record.refs = (await (entries.length > 0 ? recall : unlessStatus([404, 409], recall))) ?? [];
  }
  const queueContext: QueueContext = { ...ctx, confirm, api, mirror: ctx.mirrors.of(ref), record, save };
  for (const branch of unique(entries.map(({ baseBranch }) => baseBranch))) {
    if (record.branches.some((each) => each.branch === branch)) continue;
    const plan = emptyQueue("");
    record.branches.push({ branch, plan, candidates: [], done: {}, conflicts: {}, proofs: [], views: {} });
  }

  const delays: number[] = [];
  const errors: unknown[] = [];
  // One branch's trouble mustn't stop another's queue.
  for (const state of [...record.branches]) {
    const own = entries.filter(({ baseBranch }) => baseBranch === state.branch);
    await maintain(queueContext, state, own).then(
      (delay) => delay !== undefined && delays.push(delay),
      (error: unknown) => errors.push(error),
    );
  }
  await removeUnwantedRefs(queueContext);
  if (errors.length > 0) throw errors[0];
  if (delays.length > 0) return Math.min(...delays);
  await queueContext.mirror.release();
  return undefined;
}

async function maintain(
  ctx: QueueContext,
  state: BranchRecord,
  entries: MergeQueueEntry[],
): Promise<number | undefined> {
  const ofEntries = <Value>(byKey: Record<string, Value>) =>
    Object.fromEntries(Object.entries(byKey).filter(([key]) => entries.some((entry) => entry.key === key)));
  state.done = ofEntries(state.done);
  state.conflicts = ofEntries(state.conflicts);
  if (entries.length > 0) return advanceBranch(ctx, state);

  await resolveLanding(ctx, state);
  await adoptPlan(ctx, state, emptyQueue(""));
  ctx.record.branches = ctx.record.branches.filter((each) => each !== state);
  await ctx.save();
  return undefined;
}

/** Saves the record when it has changed, and enqueues the runs controller when the run specs have. */
function saver({ mergeQueues, lease, ref, enqueue }: ReconcileContext, record: QueueRecord): () => Promise<void> {
  const snapshot = () => ({ whole: JSON.stringify(record), runs: JSON.stringify(runsOf(record)) });
  let saved = snapshot();
  return async () => {
    const current = snapshot();
    if (current.whole === saved.whole) return;
    await mergeQueues.save(lease, ref, record);
    if (current.runs !== saved.runs) await enqueue("runs");
    saved = current;
  };
}
