// The pull request's controller: observe, plan, apply.

import type { Confirm } from "../../features/merge-queue/controller/context.ts";
import type { Reader } from "../../features/shared/feature.ts";
import type { AssessedState, PullState } from "../../features/shared/plan/state.ts";
import { isServed, type ReconcileContext, type Reconciler } from "../../features/shared/services.ts";
import { followOwnWrites, noOwnWrites } from "../../github/changes.ts";
import type { RepoApi } from "../../github/repo.ts";
import type { Worth } from "../../policy/allowance.ts";
import type { Pull } from "../../policy/facts.ts";
import type { PullRecord } from "../../store/pull-record.ts";
import { pushesOf } from "../../store/pushes.ts";
import { FEATURES } from "../features.ts";
import { RecordKeeper } from "../thread/record-keeper.ts";
import { apply } from "./apply/index.ts";
import type { Target } from "./apply/target.ts";
import { abandon, indexPull } from "./apply/writers.ts";
import { observePull, observeResults, observeThread, type RoundOne } from "./observe/index.ts";
import { readerFor } from "./observe/reader.ts";
import { observeStatus } from "./observe/status.ts";
import type { Status } from "./plan/assess.ts";
import { planClosed } from "./plan/closed.ts";
import { hasWork, planCommands, planWork } from "./plan/commands.ts";
import { type Purpose, planOpen } from "./plan/open.ts";
import { type Next, soonest } from "./plan/writes.ts";

/** A reconcile observes again after writes that outdate what it read, and before a merge. */
const MAX_OBSERVATIONS = 5;

/** About half an hour of retries. */
const FAILURES_BEFORE_LOSS = 15;

export const reconcilePull: Reconciler = async (ctx) => {
  if (!(await isServed(ctx, ctx.ref))) return abandon(ctx);
  const clients = await begin(ctx);
  let toConfirm: AssessedState | undefined;
  for (let count = 0; count < MAX_OBSERVATIONS; count++) {
    const next = await reconcileOnce(ctx, clients, toConfirm && "merge", toConfirm);
    if (next.do === "finish") return next.requeueInMs;
    toConfirm = next.do === "confirm" ? next.state : undefined;
  }
  return 1000;
};

/** For the merge queue, which holds the pull request's lease. */
export const confirmQueueEntry: Confirm = async (queue) => {
  const { pulls, lease, ref } = queue;
  const ctx = { ...queue, ...(await pulls.beginReconcile(lease, "pull", ref)) };
  const next = await reconcileOnce(ctx, await begin(ctx), "land");
  await pulls.endReconcile(lease, "pull", ref);
  return next.do === "land" ? next : undefined;
};

type Clients = Pick<Target, "clientFor" | "ownWrites"> & { reading: RepoApi };

async function begin({ github, workQueues, enqueue, ref, lease, wasCutShort }: ReconcileContext): Promise<Clients> {
  if (wasCutShort)
    await Promise.all([
      enqueue("runs"),
      enqueue("staging"),
      enqueue("review"),
      workQueues.enqueue("queue", { pull: pushesOf(ref) }),
    ]);
  const ownWrites = noOwnWrites();
  const clients: Partial<Record<Worth, Promise<RepoApi>>> = {};
  const clientFor = (worth: Worth) =>
    (clients[worth] ??= github.repo(ref, lease, worth).then((api) => followOwnWrites(api, ref.number, ownWrites)));
  return { reading: await github.repo(ref), clientFor, ownWrites };
}

async function reconcileOnce(
  ctx: ReconcileContext,
  { reading, ...writing }: Clients,
  purpose: Purpose | undefined,
  toConfirm?: AssessedState,
): Promise<Next> {
  const { ref, overviews } = ctx;
  writing.ownWrites.labels.clear();
  const roundOne = await findPull(ctx, reading, toConfirm);
  if (!roundOne) return { do: "finish" };
  const { io, state, news } = await observePull(ctx, reading, roundOne, purpose !== undefined);

  const target = targetFor(ctx, roundOne, { io, state }, writing);
  const { keeper } = target;
  await apply(target, planCommands(state, news, FEATURES));

  let status: Status | undefined;
  let reader = io;
  const hadWork = hasWork(keeper.state);
  if (hadWork) {
    const { gate, tasks } = keeper.state.record;
    status = gate?.mayBeGreen ? await observeStatus(io, overviews, keeper.state, news) : undefined;
    const writes = planWork(status, news);
    if ((await apply(target, writes)).reread) return { do: "reread" };
    if (writes.some(({ type }) => type === "close-gate")) reader = readerFor(ctx, reading, state.pull);
    // Reactions alone change nothing that was observed.
    status =
      tasks.length === 0 && reader === io && status
        ? { ...status, state: { ...status.state, record: keeper.state.record } }
        : undefined;
  }

  const isOpen = state.pull.state === "open";
  const plan = isOpen
    ? planOpen(
        status ?? (await observeStatus(reader, overviews, keeper.state, news)),
        news,
        hadWork ? undefined : purpose,
      )
    : planClosed({ ...keeper.state, ...(await observeResults(io)) }, news, FEATURES, await overviews.history(ref));
  const { reread, requeueInMs, held } = await apply(target, plan.writes);
  if (plan.next.do === "throw") throw plan.next.error;
  if (reread) return { do: "reread" };
  if (!isOpen) await io.mirror.release();
  const { next } = plan;
  const dueInMs = soonest(requeueInMs, next.do === "finish" ? next.requeueInMs : undefined);
  if (held && next.do !== "reread") {
    // Its turn to write may be an hour away, and a grace period may end before that.
    if (dueInMs) await ctx.workQueues.enqueueAfter("pull", { pull: ref }, dueInMs);
    throw held;
  }
  return next.do === "finish" ? { do: "finish", requeueInMs: dueInMs } : next;
}

/** Round one. Undefined when the pull request is gone, and has been abandoned. */
export async function findPull(
  ctx: ReconcileContext,
  api: RepoApi,
  toConfirm: AssessedState | undefined,
): Promise<RoundOne | undefined> {
  const { ref } = ctx;
  const roundOne = await observeThread(ctx, api, toConfirm);
  const { pull, thread, stored } = roundOne;
  if (!pull) await doubtLoss(ctx);
  if (!pull || pull.baseRepo.id !== ref.repoId) return abandon(ctx);
  if (pull.baseRepo.owner !== ref.owner || pull.baseRepo.name !== ref.repo) await ctx.assertUnmoved();
  if (!thread) throw new Error("GitHub has the pull request but not yet its thread");
  if (isIndexed(stored, pull)) return { ...roundOne, pull, thread };
  // Check and branch webhooks find a pull request by the index. A check's that came too early has left word.
  await indexPull(ctx, pull);
  const checks = (await ctx.repos.wasReportedOn(ref, pull.head)) ? undefined : roundOne.reading.checks;
  return { ...roundOne, pull, thread, reading: { ...roundOne.reading, checks } };
}

export function targetFor(
  ctx: ReconcileContext,
  { stored, inbox }: RoundOne,
  { io, state }: { io: Reader; state: PullState },
  writing: Pick<Target, "clientFor" | "ownWrites">,
): Target {
  const keeper = new RecordKeeper(ctx, state, stored, inbox.ids);
  const { lease, storage, workQueues, enqueue } = ctx;
  const writer = { ...io, lease, storage, workQueues, enqueue, checkpoint: keeper.save.bind(keeper) };
  return { ctx, io: writer, keeper, ...writing };
}

const isIndexed = (record: PullRecord | undefined, { head, baseBranch }: Pull): boolean =>
  record?.lastRead !== undefined && record.heads.latest?.sha === head && record.heads.latest.baseBranch === baseBranch;

/** GitHub answers 404 for a new pull request, and now and then for an old one. Only a lasting 404 is believed. */
async function doubtLoss({ assertUnmoved, failures, repos, ref }: ReconcileContext): Promise<void> {
  await assertUnmoved();
  if (failures < FAILURES_BEFORE_LOSS && !(await repos.wasRemoved(ref)))
    throw new Error("GitHub has the repository but doesn't find the pull request");
}
