// How each write of a plan is made, where that takes more than one call.

import { pullPath, runPath } from "../../../config/page-urls.ts";
import type { Result } from "../../../features/shared/feature.ts";
import { urlOf } from "../../../features/shared/plan/state.ts";
import type { ReconcileContext } from "../../../features/shared/services.ts";
import { cancelCheck, readChecks, showCheck } from "../../../github/checks.ts";
import { changeLabels, createMissingLabels, repositoryLabels } from "../../../github/issues.ts";
import { GATE_CHECK, inTheLead, isGreen, latestOwn, REVIEW_CHECK } from "../../../policy/checks/own-checks.ts";
import type { Pull } from "../../../policy/facts.ts";
import { newRecord } from "../../../store/pull-record.ts";
import { hasGreenGate, setGreenGate } from "../../../store/repos.ts";
import { encode } from "../../../store/store.ts";
import { RecordKeeper } from "../../thread/record-keeper.ts";
import { planAbandoned } from "../plan/closed.ts";
import { digestOf } from "../plan/digest.ts";
import type { WriteOf } from "../plan/writes.ts";
import { isOvertaken, twinMayObject } from "./overtaken.ts";
import type { Target } from "./target.ts";

// GitHub's merge button trusts a green gate, so the gate is green only while Slipway would merge.

/** How long a twin gets to read its news, before the gate is tried again. */
const TWIN_READ_MS = 1000;

async function enqueueTwins({ redis, repos, workQueues, ref }: ReconcileContext, head: string): Promise<undefined> {
  for (const number of await repos.openAtHead(ref, head)) {
    const pull = { ...ref, number };
    if (number === ref.number) continue;
    await ((await hasGreenGate(redis, pull)) ? workQueues.urgently({ pull }) : workQueues.enqueue("pull", { pull }));
  }
}

export async function closeGate(
  { io, keeper: { state } }: Target,
  { own, report }: WriteOf<"close-gate">,
): Promise<undefined> {
  const linked = { ...report, detailsUrl: urlOf(state, pullPath(state.ref)) };
  await showCheck(io.api, state.pull, inTheLead(own, state.pull.number, report), linked);
}

export async function markGate(target: Target, { isClear, roles }: WriteOf<"mark-gate">): Promise<undefined> {
  const { ctx, keeper } = target;
  const { head } = keeper.state.pull;
  const before = keeper.state.record.gate;
  if (roles || before?.mayBeGreen) await setGreenGate(ctx.lease, ctx.ref, roles);
  await keeper.save({ gate: { head, isClear, mayBeGreen: roles !== undefined } });
  // The gate has closed, or stays green.
  if (before?.mayBeGreen && !(await isOvertaken(target))) await ctx.throttle.endPrecedence(ctx.ref);
  if (before?.head !== head || before.isClear !== isClear || ctx.wasCutShort) await enqueueTwins(ctx, head);
}

/** A commit can become the head again, or another pull request's, so a green gate doesn't stay behind on it. */
export async function leaveHead({ ctx, io, keeper }: Target, { gate }: WriteOf<"leave-head">): Promise<undefined> {
  const { pull } = keeper.state;
  if (gate.mayBeGreen) {
    const hasLanded = pull.state === "merged" && gate.head === pull.head;
    const shown = hasLanded ? undefined : latestOwn((await readChecks(io.api, gate.head)).own, pull.number, GATE_CHECK);
    if (shown?.state === "success")
      await cancelCheck(io.api, shown.id, "This commit is no longer the head of an open pull request.");
    await setGreenGate(ctx.lease, ctx.ref);
  }
  await enqueueTwins(ctx, gate.head);
}

// Brings labels and checks in line with the plan. Nothing is written when nothing changed.

export async function showLabels(
  { io: { api }, keeper }: Target,
  { definitions, add, remove }: WriteOf<"labels">,
): Promise<undefined> {
  const { pull, existingLabels } = keeper.state;
  const known = existingLabels.length;
  await createMissingLabels(api, existingLabels, definitions);
  // Reading the changed label list costs one call. Spend it now, so that no command waits for it.
  if (existingLabels.length > known) await repositoryLabels(api);
  await changeLabels(api, pull.number, add, remove);
}

/** Twins share only the gate. If their other checks competed to be the latest, they would be rewritten for ever. */
export async function showChecks(target: Target, { own, reports, hasTwins }: WriteOf<"checks">): Promise<Result> {
  const { io, keeper } = target;
  const { state } = keeper;
  const { pull, ref } = state;
  for (const report of reports) {
    if (report.name === GATE_CHECK && report.state === "success" && !isGreen(own)) {
      if (await isOvertaken(target)) return { reread: "now" };
      if (hasTwins && (await twinMayObject(target))) return { requeueInMs: TWIN_READ_MS };
    }
    const path = report.runId && report.name !== REVIEW_CHECK ? runPath(ref, report.runId) : pullPath(ref);
    const known = hasTwins && report.name !== GATE_CHECK ? own : inTheLead(own, pull.number, report);
    const id = await showCheck(io.api, pull, known, { ...report, detailsUrl: urlOf(state, path) });
    const isUnfinishedRun = "runId" in report && (report.state === "queued" || report.state === "in_progress");
    // At once, since the next write may have to wait until after a push.
    const { openChecks } = keeper.state.record;
    const listed = openChecks.find(({ name, sha }) => name === report.name && sha === pull.head);
    if (listed?.id === (isUnfinishedRun ? id : undefined)) continue;
    const opened = isUnfinishedRun ? [{ id, name: report.name, sha: pull.head }] : [];
    await keeper.save({ openChecks: [...openChecks.filter((each) => each !== listed), ...opened] });
  }
  return {};
}

/** Cancels the unfinished checks of runs that are no longer wanted. */
export async function cancelChecks({ io, keeper }: Target, { reported }: WriteOf<"cancel-checks">): Promise<undefined> {
  const { pull, record } = keeper.state;
  const stillShown = ({ name, sha }: { name: string; sha: string }) =>
    sha === pull.head && (reported.includes(name) || record.runs.some((run) => run.check === name));
  const why =
    pull.state === "open"
      ? "A push or a change of configuration superseded it."
      : `The pull request was ${pull.state}.`;
  for (const { id } of record.openChecks.filter((check) => !stillShown(check))) {
    await cancelCheck(io.api, id, why);
    await keeper.save({ openChecks: keeper.state.record.openChecks.filter((each) => each.id !== id) });
  }
}

export async function showGroupChecks(
  { io: { api, ref } }: Target,
  { sha, reports }: WriteOf<"merge-group">,
): Promise<undefined> {
  const { own } = await readChecks(api, sha);
  for (const report of reports) await showCheck(api, { number: ref.number, head: sha }, own, report);
}

// What Redis holds about a pull request beside its record, for webhooks, the pages and the sweep.

export const indexPull = (
  { repos, lease, ref }: ReconcileContext,
  { number, head, baseBranch, state }: Pull,
): Promise<void> => repos.setOpen(lease, ref, state === "open" ? { number, head, baseBranch } : undefined);

export async function saveHistory(
  { ctx, keeper }: Target,
  { before, history }: WriteOf<"history">,
): Promise<undefined> {
  const { overviews, lease, ref } = ctx;
  const { baseRepo } = keeper.state.pull;
  if (!before) await overviews.noteRepository({ ...ref, owner: baseRepo.owner, repo: baseRepo.name });
  if (!before || encode(before) !== encode(history)) await overviews.save(lease, ref, history);
}

export async function saveDigest({ ctx, keeper, ownWrites }: Target, write: WriteOf<"digest">): Promise<undefined> {
  const { pull } = keeper.state;
  const digest = { ...digestOf(pull, ownWrites), ...write.digest };
  // `updated_at` has whole seconds, and the thread may have been read a moment before the pull request.
  await ctx.repos.saveDigest(ctx.lease, ctx.ref, digest, digest.until >= pull.readAt - 1);
}

export async function abandon(ctx: ReconcileContext): Promise<undefined> {
  const { pulls, repos, overviews, mirrors, ref, lease, log } = ctx;
  await ctx.assertUnmoved();
  log.info("The pull request is gone or not served; removing what it has on the cluster");
  const stored = await pulls.record(ref);
  const record = stored ?? newRecord(Math.floor(Date.now() / 1000), false);
  await new RecordKeeper(ctx, { record }, stored, []).save(planAbandoned(record));
  await overviews.remove(lease, ref);
  await setGreenGate(lease, ref);
  await repos.setOpen(lease, ref, undefined);
  await pulls.setRetention(lease, ref, false);
  await mirrors.of(ref).release();
}
