// Lands a prefix of the chain that has passed.

import { setTimeout as pause } from "node:timers/promises";
import { mergeTrees, treeOf } from "../../../git/compare.ts";
import { cancelCheck, readChecks, showCheck } from "../../../github/checks.ts";
import { mergePull, readPull, safeMessage } from "../../../github/pulls.ts";
import { branchTip, fastForward } from "../../../github/refs.ts";
import { backoffMs } from "../../../lib/outage.ts";
import { listed, quoted, shortSha } from "../../../lib/text/words.ts";
import { GATE_CHECK, PART_OF_THE_GATE } from "../../../policy/checks/own-checks.ts";
import { mayPass } from "../../../policy/refusals.ts";
import type { BranchRecord, Candidate, Link, MergeQueueEntry } from "../../../store/merge-queue-record.ts";
import { setFreeze } from "../freeze.ts";
import { withResults } from "../plan/batch-size.ts";
import { afterLanding, emptyQueue } from "../plan/planner.ts";
import { landingGate, mismatchProblem, mismatchReason, refusalProblem } from "../plan/wording.ts";
import { type Confirmed, isStillConfirmed, withConfirmed } from "./confirm.ts";
import { type BranchContext, eject, entriesOf, type QueueContext, tell } from "./context.ts";
import { showOnCandidate } from "./testing.ts";

/** False when landing isn't possible just now, and nothing has changed that the planner would see. */
export async function land(ctx: BranchContext, links: Link[], entries: MergeQueueEntry[]): Promise<boolean> {
  const candidate = ctx.state.candidates.find(({ commit }) => commit === links.at(-1)?.commit);
  const members = entriesOf(links, entries);
  if (!candidate || members.length < links.length) return false;
  const landed = await withConfirmed(ctx, members, (confirmed) =>
    members[0]?.lands === "together"
      ? landTogether(ctx, candidate, confirmed)
      : landSingly(ctx, candidate, links, confirmed),
  );
  return landed ?? false;
}

const openGate = ({ api }: BranchContext, { commit }: Candidate, { entry, own }: Confirmed) =>
  showCheck(api, entry, own, landingGate(`It was tested in ${commit}, and is landing.`));

async function landTogether(ctx: BranchContext, candidate: Candidate, members: Confirmed[]): Promise<boolean> {
  const { api, state, rules, log } = ctx;
  const entries = members.map(({ entry }) => entry);
  const numbers = entries.map(({ number }) => number);
  const { own } = await readChecks(api, candidate.commit);
  const references = numbers.map((number) => `#${number}`);
  const gate = landingGate(`Nothing blocks ${listed(references, "and", 400)}.`);
  for (const name of PART_OF_THE_GATE.filter((each) => each !== GATE_CHECK && rules.requiredChecks.includes(each)))
    await showOnCandidate(ctx, candidate, own, { ...gate, name });
  const gateId = await showOnCandidate(ctx, candidate, own, gate);
  candidate.gateId = gateId;
  await ctx.save();
  // Branch protection accepts an up-to-date head's checks for its merge commit, but only if the head has them all.
  if (members[0] && candidate.passedOnHead.length > 0) await openGate(ctx, candidate, members[0]);

  const result = await attemptLanding(ctx, candidate, members, () => fastForward(api, state.branch, candidate.commit));
  log.info({ ...result, commit: candidate.commit, branch: state.branch, numbers }, "Tried to land a candidate");
  if (result.outcome === "landed") {
    for (const { key } of entries) state.done[key] = "landed";
    ctx.record.failures = withResults(ctx.record.failures, ...entries.map(() => false));
    state.plan = afterLanding(state.plan, entries.length, candidate.commit);
    await ctx.save();
    return true;
  }
  const isRefused = result.outcome === "refused" && (await branchTip(api, state.branch)) === state.plan.base;
  // The candidate's gate stays open meanwhile, so that GitHub can catch up with it.
  if (isRefused && (await grantAnotherRound(ctx, candidate, result.reason))) return false;
  await cancelCheck(api, gateId, "It didn't land.");
  candidate.gateId = undefined;
  if (!isRefused) return false;
  const what = `to move ${quoted(state.branch)} to the tested commit ${quoted(shortSha(candidate.commit))}`;
  await eject(ctx, entries, [refusalProblem(what, result.reason)]);
  return true;
}

async function landSingly(
  ctx: BranchContext,
  candidate: Candidate,
  links: Link[],
  members: Confirmed[],
): Promise<boolean> {
  const { api, mirror, state, log } = ctx;
  await mirror.fetch(candidate.commit);
  for (const [index, member] of members.entries()) {
    const { key, number, head, method } = member.entry;
    const { base } = state.plan;
    await mirror.fetch(base, head);
    const [tree, merged] = await Promise.all([
      treeOf(mirror, links[index]?.commit ?? ""),
      mergeTrees(mirror, base, head),
    ]);
    // Squashing one pull request can change how another that shares its commits merges.
    if (merged.tree !== tree) {
      state.plan = emptyQueue(base);
      await ctx.save();
      return true;
    }

    const pull = await readPull(api, number);
    if (!pull) return false;
    const message = await safeMessage(api, pull, method);
    await openGate(ctx, candidate, member);
    state.landing = { key, number, tree };
    await ctx.save();
    const result = await attemptLanding(ctx, candidate, members.slice(index), () =>
      mergePull(api, member.entry, method, message),
    );
    log.info({ ...result, number, sha: head, method }, "Tried to merge from the queue");
    if (result.outcome === "merged") {
      candidate.refusedRounds = undefined;
      if (await verifyLanding(ctx, state, result.commit)) continue;
      return true;
    }
    state.landing = undefined;
    await ctx.save();
    if (result.outcome === "moved" || (await grantAnotherRound(ctx, candidate, result.reason))) return false;
    await eject(ctx, [member.entry], [refusalProblem(`to ${method} it`, result.reason)]);
    return true;
  }
  return true;
}

/** A merge call whose answer was lost is looked up. If it didn't happen, the planner asks for the landing again. */
export async function resolveLanding(ctx: QueueContext, state: BranchRecord): Promise<void> {
  if (!state.landing) return;
  const pull = await readPull(ctx.api, state.landing.number);
  if (pull?.mergeCommit) await verifyLanding(ctx, state, pull.mergeCommit);
  state.landing = undefined;
  await ctx.save();
}

/** GitHub's merge can't be pinned to a base, so Slipway can only notice a wrong tree afterwards, and halt the queue. */
async function verifyLanding(ctx: QueueContext, state: BranchRecord, commit: string): Promise<boolean> {
  const { api, mirror, log } = ctx;
  const { landing, branch } = state;
  if (!landing) return true;
  await mirror.fetch(commit);
  const isAsTested = (await treeOf(mirror, commit)) === landing.tree;
  if (!isAsTested) {
    const reason = mismatchReason(landing.number, commit);
    log.error(
      { branch, commit, number: landing.number },
      "The merge queue is halted: what was merged is not what was tested",
    );
    const at = (await readPull(api, landing.number))?.readAt ?? 0;
    await setFreeze(ctx, branch, { frozen: true, at, id: 0, reason });
    await tell(ctx, landing, [mismatchProblem(branch, landing.number, commit)]);
  }
  state.plan =
    isAsTested && state.plan.chain[0]?.key === landing.key ? afterLanding(state.plan, 1, commit) : emptyQueue(commit);
  state.done[landing.key] = "landed";
  state.landing = undefined;
  ctx.record.failures = withResults(ctx.record.failures, false);
  await ctx.save();
  return isAsTested;
}

const TICK_MS = 250;
/** How often the pause doubles in each round: 8, 16 and 16 seconds in all. Between rounds, everything is reread. */
const ROUNDS = [5, 6, 6];

/**
 * Retries for some seconds while GitHub's refusal may only be lag. Waits rather than requeues, since GitHub would lag
 * again behind a gate that was closed and reopened.
 */
async function attemptLanding<Result extends { outcome: string; reason?: string }>(
  ctx: BranchContext,
  { refusedRounds = 0 }: Candidate,
  members: Confirmed[],
  attempt: () => Promise<Result>,
): Promise<Result | { outcome: "moved" }> {
  const { api, state } = ctx;
  for (let tries = 0; ; tries++) {
    // A base that was rewound would take the fast-forward, and get back what was taken out of it.
    if ((await branchTip(api, state.branch)) !== state.plan.base || !(await isStillConfirmed(ctx, members)))
      return { outcome: "moved" };
    const result = await attempt();
    if (!mayPass(result.reason ?? "") || tries >= (ROUNDS[refusedRounds] ?? 0)) return result;
    // Check on every tick: a new command waits for the leases held here, and meanwhile a gate is green.
    for (let leftMs = backoffMs(tries, TICK_MS); leftMs > 0; leftMs -= TICK_MS) {
      await pause(TICK_MS);
      if (!(await isStillConfirmed(ctx, members))) return { outcome: "moved" };
    }
  }
}

/** Counts the refusal, and says whether a later reconcile is to try again. */
async function grantAnotherRound(ctx: BranchContext, candidate: Candidate, reason: string): Promise<boolean> {
  const rounds = (candidate.refusedRounds ?? 0) + 1;
  const isGranted = mayPass(reason) && rounds < ROUNDS.length;
  candidate.refusedRounds = isGranted ? rounds : undefined;
  await ctx.save();
  return isGranted;
}
