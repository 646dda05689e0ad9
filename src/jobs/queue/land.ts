// Lands a prefix of the chain that has passed.
import { treeOf } from "../../git/candidates.ts";
import { mergeTrees } from "../../git/compare.ts";
import { cancelCheck, readChecks, showCheck } from "../../github/checks.ts";
import { safeMessage } from "../../github/merge-message.ts";
import { mergePull, readPull } from "../../github/pulls.ts";
import { branchTip, fastForward } from "../../github/refs.ts";
import { landingGate, mismatchProblem, mismatchReason, refusalProblem } from "../../messages/queue.ts";
import { GATE_CHECK, PART_OF_THE_GATE } from "../../policy/checks.ts";
import { afterLanding, emptyQueue } from "../../policy/queue/planner.ts";
import type { Ticket } from "../../policy/queue/ticket.ts";
import type { Link } from "../../policy/queue/types.ts";
import type { BranchRecord, Candidate } from "../../store/merge-queues.ts";
import { listed, quoted, shortSha } from "../../text/words.ts";
import { attemptLanding, grantAnotherRound } from "./attempts.ts";
import { type Confirmed, withConfirmed } from "./confirm.ts";
import { type BranchPass, eject, type QueuePass, tell, ticketsOf } from "./context.ts";
import { setFreeze } from "./freezes.ts";
import { showOnCandidate } from "./testing.ts";

/** False when it couldn't be done just now, and nothing has changed that the planner would see. */
export async function land(pass: BranchPass, links: Link[], tickets: Ticket[]): Promise<boolean> {
  const candidate = pass.state.candidates.find(({ commit }) => commit === links.at(-1)?.commit);
  const members = ticketsOf(links, tickets);
  if (!candidate || members.length < links.length) return false;
  const landed = await withConfirmed(pass, members, (confirmed) =>
    members[0]?.lands === "together"
      ? landTogether(pass, candidate, confirmed)
      : landSingly(pass, candidate, links, confirmed),
  );
  return landed ?? false;
}

const openGate = ({ api }: BranchPass, { commit }: Candidate, { ticket, own }: Confirmed) =>
  showCheck(api, ticket, own, landingGate(`It was tested in ${commit}, and is landing.`));

async function landTogether(pass: BranchPass, candidate: Candidate, members: Confirmed[]): Promise<boolean> {
  const { api, state, rules, log } = pass;
  const tickets = members.map(({ ticket }) => ticket);
  const numbers = tickets.map(({ number }) => number);
  const { own } = await readChecks(api, candidate.commit);
  const gate = landingGate(
    `Nothing blocks ${listed(
      numbers.map((number) => `#${number}`),
      "and",
      400,
    )}.`,
  );
  for (const name of PART_OF_THE_GATE.filter((each) => each !== GATE_CHECK && rules.requiredChecks.includes(each)))
    await showOnCandidate(pass, candidate, own, { ...gate, name });
  const gateId = await showOnCandidate(pass, candidate, own, gate);
  candidate.gateId = gateId;
  await pass.save();
  // Protection takes an up-to-date head's checks for those of its merge commit, but only all of them together.
  if (members[0] && candidate.passedOnHead.length > 0) await openGate(pass, candidate, members[0]);

  const result = await attemptLanding(pass, candidate, members, () => fastForward(api, state.branch, candidate.commit));
  log.info({ ...result, commit: candidate.commit, branch: state.branch, numbers }, "Tried to land a candidate");
  if (result.outcome === "landed") {
    for (const { key } of tickets) state.done[key] = "landed";
    state.plan = afterLanding(state.plan, tickets.length, candidate.commit);
    await pass.save();
    return true;
  }
  const isRefused = result.outcome === "refused" && (await branchTip(api, state.branch)) === state.plan.base;
  // The candidate's gate stays open meanwhile, so that GitHub can catch up with it.
  if (isRefused && (await grantAnotherRound(pass, candidate, result.reason))) return false;
  await cancelCheck(api, gateId, "It didn't land.");
  candidate.gateId = undefined;
  if (!isRefused) return false;
  await eject(pass, tickets, [
    refusalProblem(
      `to move ${quoted(state.branch)} to the tested commit ${quoted(shortSha(candidate.commit))}`,
      result.reason,
    ),
  ]);
  return true;
}

async function landSingly(
  pass: BranchPass,
  candidate: Candidate,
  links: Link[],
  members: Confirmed[],
): Promise<boolean> {
  const { api, mirror, state, log } = pass;
  await mirror.fetch(candidate.commit);
  for (const [index, member] of members.entries()) {
    const { key, number, head, method } = member.ticket;
    const { base } = state.plan;
    await mirror.fetch(base, head);
    const [tree, merged] = await Promise.all([
      treeOf(mirror, links[index]?.commit ?? ""),
      mergeTrees(mirror, base, head),
    ]);
    // Squashing one pull request can change how another that shares its commits merges.
    if (merged.tree !== tree) {
      state.plan = emptyQueue(base);
      await pass.save();
      return true;
    }

    const pull = await readPull(api, number);
    if (!pull) return false;
    const message = await safeMessage(api, pull, method);
    await openGate(pass, candidate, member);
    state.landing = { key, number, tree };
    await pass.save();
    const result = await attemptLanding(pass, candidate, members.slice(index), () =>
      mergePull(api, member.ticket, method, message),
    );
    log.info({ ...result, number, sha: head, method }, "Tried to merge from the queue");
    if (result.outcome === "merged") {
      candidate.refusedRounds = undefined;
      if (await verifyLanding(pass, state, result.commit)) continue;
      return true;
    }
    state.landing = undefined;
    await pass.save();
    if (result.outcome === "moved" || (await grantAnotherRound(pass, candidate, result.reason))) return false;
    await eject(pass, [member.ticket], [refusalProblem(`to ${method} it`, result.reason)]);
    return true;
  }
  return true;
}

/** A merge call whose answer was lost is looked up. If it didn't happen, the planner asks for the landing again. */
export async function resolveLanding(pass: QueuePass, state: BranchRecord): Promise<void> {
  if (!state.landing) return;
  const pull = await readPull(pass.api, state.landing.number);
  if (pull?.mergeCommit) await verifyLanding(pass, state, pull.mergeCommit);
  state.landing = undefined;
  await pass.save();
}

/** GitHub's merge can't be tied to a base, so all that can be done is to notice, and stop. */
async function verifyLanding(pass: QueuePass, state: BranchRecord, commit: string): Promise<boolean> {
  const { api, mirror, log } = pass;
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
    await setFreeze(pass, branch, {
      frozen: true,
      at: (await readPull(api, landing.number))?.readAt ?? 0,
      id: 0,
      reason,
    });
    await tell(pass, landing, [mismatchProblem(branch, landing.number, commit)]);
  }
  state.plan =
    isAsTested && state.plan.chain[0]?.key === landing.key ? afterLanding(state.plan, 1, commit) : emptyQueue(commit);
  state.done[landing.key] = "landed";
  state.landing = undefined;
  await pass.save();
  return isAsTested;
}
