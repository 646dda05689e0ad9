// Performs a plan's writes. Nothing else saves a pull request's record, or writes about it to GitHub.

import type { Result } from "../../../features/shared/feature.ts";
import { HeldBack } from "../../../github/errors.ts";
import { mergePull, safeMessage } from "../../../github/pulls.ts";
import { showComment } from "../../../github/thread.ts";
import { allFinished } from "../../../lib/collections.ts";
import { worthier } from "../../../policy/allowance.ts";
import { postAnswers, runTasks, sendReactions } from "../../thread/pending-work.ts";
import { afterRefusedMerge } from "../plan/open.ts";
import { schedule, soonest, type Write, type WriteOf, worthOf } from "../plan/writes.ts";
import { isOvertaken } from "./overtaken.ts";
import type { Target } from "./target.ts";
import {
  cancelChecks,
  closeGate,
  indexPull,
  leaveHead,
  markGate,
  saveDigest,
  saveHistory,
  showChecks,
  showGroupChecks,
  showLabels,
} from "./writers.ts";

/** The writes that only show a plan, and that a newer plan makes anew. */
const SHOWING: Write["type"][] = ["comment", "labels", "cancel-checks", "checks"];
/** These record that every other write is out, or at least all but the cosmetic ones. */
const CONCLUDING: Write["type"][] = ["settle", "digest"];

/** A write that only shows something keeps no other waiting when it is held back. It is then given as `held`. */
export async function apply(target: Target, writes: Write[]): Promise<Omit<Result, "patch"> & { held?: HeldBack }> {
  const results: (Result | undefined)[] = [];
  let held: HeldBack | undefined;
  const make = async (write: Write) => {
    try {
      const worth = worthOf(write, target.ctx.worth);
      const io = worth ? { ...target.io, api: await target.clientFor(worth) } : target.io;
      const result = await perform({ ...target, io }, write);
      if (result?.patch || write.after) await target.keeper.save({ ...result?.patch, ...write.after });
      return result;
    } catch (error) {
      if (!(error instanceof HeldBack)) throw error;
      held = new HeldBack(error.delayMs, worthier(error.worth, held?.worth));
      if (SHOWING.includes(write.type)) return undefined;
      throw held;
    }
  };
  for (const batch of schedule(writes)) {
    if (held && held.worth !== "cosmetic" && batch.some(({ type }) => CONCLUDING.includes(type))) break;
    if (batch.some(({ type }) => SHOWING.includes(type)) && (await isOvertaken(target))) return { reread: "now" };
    results.push(...(await allFinished(batch.map(make))));
  }
  return {
    held,
    reread: results.find((result) => result?.reread)?.reread,
    requeueInMs: soonest(...results.map((result) => result?.requeueInMs)),
  };
}

async function perform(target: Target, write: Write): Promise<Result | undefined> {
  const { ctx, io, keeper } = target;
  const { pull, thread } = keeper.state;
  switch (write.type) {
    case "record":
      await keeper.save(write.patch);
      for (const each of write.judged ?? []) ctx.log.info(each, "Commands judged");
      return;
    case "settle":
      return { patch: write.patch };
    case "index":
      return void (await allFinished([
        indexPull(ctx, pull),
        ctx.pulls.setRetention(ctx.lease, ctx.ref, pull.state === "open"),
      ]));
    case "history":
      return saveHistory(target, write);
    case "leave-head":
      return leaveHead(target, write);
    case "close-gate":
      return closeGate(target, write);
    case "mark-gate":
      return markGate(target, write);
    case "merge-group":
      return showGroupChecks(target, write);
    case "reactions":
      return void (await sendReactions(io.api, keeper));
    case "tasks":
      return (await runTasks(io, keeper)) ? { reread: "now" } : undefined;
    case "merge":
      return mergeNow(target, write);
    case "answers":
      return void (await postAnswers(io.api, keeper));
    case "comment":
      return void (await showComment(io.api, pull.number, thread.own, write.topic, write.comment));
    case "labels":
      return showLabels(target, write);
    case "checks":
      return showChecks(target, write);
    case "cancel-checks":
      return cancelChecks(target, write);
    case "effect":
      return write.feature.effects?.[write.effect.type]?.(io, keeper.state, write.effect);
    case "digest":
      return saveDigest(target, write);
    default:
      return write satisfies never;
  }
}

async function mergeNow({ io, keeper: { state } }: Target, { by, method }: WriteOf<"merge">): Promise<Result> {
  const { api, pulls, ref, log } = io;
  const { pull } = state;
  const message = await safeMessage(api, pull, method);
  if ((await pulls.inbox(ref)).events.length > 0) return { reread: "now" };
  const result = await mergePull(api, pull, method, message);
  log.info({ ...result, sha: pull.head, method, by }, "Asked GitHub to merge");
  return result.outcome === "merged"
    ? { patch: { refusal: undefined }, reread: "now" }
    : afterRefusedMerge(state, by, result.reason);
}
