// The pull request's controller in shadow mode. It observes and plans as ever, and applies only what stays in Redis.

import { isServed, type ReconcileContext, type Reconciler } from "../../features/shared/services.ts";
import { isUnknownCommit } from "../../git/mirror.ts";
import { readCommit } from "../../git/patch.ts";
import { noOwnWrites } from "../../github/changes.ts";
import type { RepoApi } from "../../github/repo.ts";
import type { Pull } from "../../policy/facts.ts";
import { FEATURES } from "../features.ts";
import { apply } from "../pull/apply/index.ts";
import type { Target } from "../pull/apply/target.ts";
import { abandon } from "../pull/apply/writers.ts";
import { findPull, targetFor } from "../pull/controller.ts";
import { observePull, type RoundOne } from "../pull/observe/index.ts";
import { observeStatus } from "../pull/observe/status.ts";
import { planCommands } from "../pull/plan/commands.ts";
import { followShadow } from "./period.ts";
import { asAtMerge, type ShadowPlan, watchClosed, watchCommands, watchOpen } from "./plan/index.ts";

export const watchPull: Reconciler = async (ctx) => {
  if (!(await isServed(ctx, ctx.ref))) return abandon(ctx);
  if (ctx.resumed) await ctx.enqueue("review");
  const api = await ctx.github.repo(ctx.ref);
  const found = await findPull(ctx, api, undefined);
  if (!found) return undefined;

  // The other bot often merges before Slipway has read the last vote or result, so the gate is worked out once more.
  const baseTip = await tipBeforeMerge(ctx, found);
  if (!baseTip) return watchOnce(ctx, api, found);
  await watchOnce(ctx, api, { ...found, pull: { ...found.pull, state: "open" }, beforeMerge: { baseTip } });
  return 0;
};

/** Undefined unless the pull request was merged in shadow mode, and that merge has yet to be judged. */
async function tipBeforeMerge(ctx: ReconcileContext, { pull, stored }: RoundOne): Promise<string | undefined> {
  if (!pull.mergeCommit || stored?.shadow?.isMergeJudged || !(await endedInPeriod(ctx, pull))) return undefined;
  const mirror = ctx.mirrors.of(ctx.ref);
  try {
    await mirror.fetch(pull.mergeCommit);
  } catch (error) {
    if (isUnknownCommit(error)) return undefined;
    throw error;
  }
  return (await readCommit(mirror, pull.mergeCommit)).parents[0];
}

const endedInPeriod = async (ctx: ReconcileContext, { closedAt = 0 }: Pull): Promise<boolean> =>
  closedAt >= ((await followShadow(ctx, ctx.ref))?.since ?? Infinity);

async function watchOnce(ctx: ReconcileContext, api: RepoApi, found: RoundOne): Promise<number | undefined> {
  const { overviews, ref } = ctx;
  const { io, state, news } = await observePull(ctx, api, found, false);
  const target = targetFor(ctx, found, { io, state }, { clientFor: async () => api, ownWrites: noOwnWrites() });
  const { keeper } = target;
  // The keeper saves the whole record, and the inbox may have put work there.
  keeper.state = { ...state, record: { ...state.record, mergeGroup: undefined } };
  await note(target, watchCommands(keeper.state, planCommands(keeper.state, news, FEATURES)));

  if (state.pull.state !== "open") {
    await note(target, watchClosed(keeper.state, await overviews.history(ref)));
    await io.mirror.release();
    return news.missed.doubts.length > 0 ? 1000 : undefined;
  }
  const isMerged = found.beforeMerge !== undefined;
  const status = await observeStatus(io, overviews, isMerged ? asAtMerge(keeper.state) : keeper.state, news);
  const plan = watchOpen(status, news, isMerged);
  await note(target, plan);
  if ("error" in state.contents) throw state.contents.error;
  return plan.requeueInMs;
}

/** The page's entries go first, since the record says that they are there. */
async function note(target: Target, { deeds, disagreements = [], writes }: ShadowPlan): Promise<void> {
  const { shadows, ref } = target.ctx;
  await Promise.all([shadows.noteDeeds(ref, deeds), shadows.noteDisagreements(ref, disagreements)]);
  await apply(target, writes);
}
