// Takes one branch's queue as far as it can go now: read, plan, act, and plan again.
import { loadConfig } from "../../config/load.ts";
import { isUnknownCommit } from "../../git/mirror.ts";
import { unlessMissing } from "../../github/errors.ts";
import { fileReader, readBaseBranch } from "../../github/repository.ts";
import { failureProblems } from "../../messages/queue.ts";
import type { Judgement } from "../../policy/queue/candidate.ts";
import { emptyQueue, planQueue } from "../../policy/queue/planner.ts";
import type { Ticket } from "../../policy/queue/ticket.ts";
import type { World } from "../../policy/queue/types.ts";
import type { BranchRecord } from "../../store/merge-queues.ts";
import { extend } from "./build.ts";
import { dropCandidates, startCandidates } from "./candidates.ts";
import { type BranchPass, eject, type QueuePass, ticketsOf, wakePulls } from "./context.ts";
import { land, resolveLanding } from "./land.ts";
import { linksOf, testCandidate } from "./testing.ts";
import { showPlaces } from "./views.ts";

/** Webhooks and runs wake the lane. This is for a webhook that was lost. */
const LOOK_AGAIN_MS = 30_000;
const SOON_MS = 500;
const MOST_STEPS = 20;

/** Says in how many milliseconds to look again. */
export async function advanceBranch(queuePass: QueuePass, state: BranchRecord): Promise<number> {
  const { api, ref } = queuePass;
  await resolveLanding(queuePass, state);
  const [{ config, problems }, base] = await Promise.all([
    loadConfig(ref.owner, ref.repo, fileReader(api.octokit), state.branch),
    unlessMissing(readBaseBranch(api, state.branch)),
  ]);
  const { queue } = config.merge;
  if (!queue || !base || problems.length > 0) {
    // The pull requests' own lanes say why, and take their tickets back.
    state.plan = emptyQueue("");
    await dropCandidates(queuePass, state);
    await wakePulls(queuePass, await standingTickets(queuePass, state));
    return LOOK_AGAIN_MS;
  }

  const requiredChecks = [...new Set([...base.requiredChecks, ...config.merge.requiredChecks])];
  const pass: BranchPass = { ...queuePass, state, rules: { branch: state.branch, config, queue, requiredChecks } };
  try {
    return await takeSteps(pass, base.tip);
  } catch (error) {
    // Links that were never pushed exist only on the worker that built them.
    if (!isUnknownCommit(error)) throw error;
    state.plan = emptyQueue(base.tip);
    await dropCandidates(pass, state);
    throw error;
  }
}

async function standingTickets({ mergeQueues, ref }: QueuePass, state: BranchRecord): Promise<Ticket[]> {
  return (await mergeQueues.tickets(ref)).filter(
    ({ baseBranch, key }) => baseBranch === state.branch && !state.done[key],
  );
}

async function takeSteps(pass: BranchPass, base: string): Promise<number> {
  const { state, rules, mergeQueues, ref } = pass;
  const judged = new Map<string, Judgement>();
  for (let steps = 0; steps < MOST_STEPS; steps++) {
    for (const candidate of state.candidates.filter(({ commit, startedAtMs }) => startedAtMs && !judged.has(commit)))
      judged.set(candidate.commit, await testCandidate(pass, candidate));
    const [tickets, freeze] = await Promise.all([standingTickets(pass, state), mergeQueues.freeze(ref, state.branch)]);
    const verdicts = Object.fromEntries([...judged].map(([commit, { verdict }]) => [commit, verdict]));
    const world: World = {
      base,
      entries: tickets,
      verdicts,
      frozen: freeze !== undefined,
      batch: rules.queue.batch,
      depth: rules.queue.depth,
    };
    const { queue: plan, action } = planQueue(state.plan, world);
    state.plan = plan;
    await dropCandidates(pass, state);

    switch (action.do) {
      case "extend":
        await extend(pass, action.onto, ticketsOf(action.entries, tickets));
        break;
      case "eject": {
        const { commit } = action.link;
        const judgement = judged.get(commit);
        if (!judgement) return SOON_MS;
        const problems = failureProblems(rules, commit, judgement, (run) => linksOf(pass, run)?.log);
        await eject(pass, ticketsOf([action.link], tickets), problems);
        break;
      }
      case "land":
        // What has landed may have changed the rules, so all is read again.
        return (await land(pass, action.links, tickets)) ? 0 : SOON_MS;
      case "wait": {
        if (await startCandidates(pass, tickets)) break;
        await showPlaces(pass, world, tickets, freeze, judged);
        const changes = state.candidates.map(({ commit }) => (judged.get(commit)?.changesInSeconds ?? Infinity) * 1000);
        return Math.ceil(Math.max(SOON_MS, Math.min(LOOK_AGAIN_MS, ...changes)));
      }
    }
  }
  return 0;
}
