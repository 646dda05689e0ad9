// Takes one branch's queue as far as it can go now: read, plan, act, and plan again.
import { loadConfig } from "../../../config/load.ts";
import { pageUrl, runPath } from "../../../config/page-urls.ts";
import { isUnknownCommit } from "../../../git/mirror.ts";
import { unlessMissing } from "../../../github/errors.ts";
import { fileReader, readBaseBranch } from "../../../github/repository.ts";
import type { RunView } from "../../../policy/runs/planner.ts";
import type { BranchRecord, Freeze, MergeQueueEntry, QueueView } from "../../../store/merge-queue-record.ts";
import { requiredChecksOf } from "../../shared/plan/run-specs.ts";
import { badShareOf, withResults } from "../plan/batch-size.ts";
import type { CandidateJudgement } from "../plan/candidate.ts";
import { emptyQueue, placesIn, planQueue } from "../plan/planner.ts";
import type { World } from "../plan/state.ts";
import { failureProblems, roundedPlace } from "../plan/wording.ts";
import { adoptPlan, extend, startCandidates } from "./candidates.ts";
import { type BranchContext, eject, enqueuePulls, entriesOf, type QueueContext } from "./context.ts";
import { land, resolveLanding } from "./land.ts";
import { testCandidate } from "./testing.ts";

/** Webhooks and runs enqueue the controller. This requeue covers a lost webhook. */
const REQUEUE_MS = 30_000;
const SOON_MS = 500;
const MAX_STEPS = 20;

/** Says in how many milliseconds to requeue. */
export async function advanceBranch(queueContext: QueueContext, state: BranchRecord): Promise<number> {
  const { api, ref } = queueContext;
  await resolveLanding(queueContext, state);
  const [{ config, problems }, base] = await Promise.all([
    loadConfig(queueContext.configSchema, ref, fileReader(api), state.branch),
    unlessMissing(readBaseBranch(api, state.branch)),
  ]);
  const { queue } = config.merge;
  if (!queue || !base || problems.length > 0) {
    // The pull requests' own controllers say why, and withdraw their queue entries.
    await adoptPlan(queueContext, state, emptyQueue(""));
    await enqueuePulls(queueContext, await currentEntries(queueContext, state));
    return REQUEUE_MS;
  }

  const requiredChecks = requiredChecksOf({ base, config });
  const ctx: BranchContext = { ...queueContext, state, rules: { branch: state.branch, config, queue, requiredChecks } };
  try {
    return await takeSteps(ctx, base.tip);
  } catch (error) {
    // Links that were never pushed exist only on the worker that built them.
    if (!isUnknownCommit(error)) throw error;
    await adoptPlan(ctx, state, emptyQueue(base.tip));
    throw error;
  }
}

async function currentEntries({ mergeQueues, ref }: QueueContext, state: BranchRecord): Promise<MergeQueueEntry[]> {
  return (await mergeQueues.queueEntries(ref)).filter(
    ({ baseBranch, key }) => baseBranch === state.branch && !state.done[key],
  );
}

async function takeSteps(ctx: BranchContext, base: string): Promise<number> {
  const { state, record, rules, mergeQueues, ref } = ctx;
  const judged = new Map<string, CandidateJudgement>();
  for (let steps = 0; steps < MAX_STEPS; steps++) {
    for (const candidate of state.candidates.filter(({ commit, startedAtMs }) => startedAtMs && !judged.has(commit)))
      judged.set(candidate.commit, await testCandidate(ctx, candidate));
    const [entries, freeze] = await Promise.all([currentEntries(ctx, state), mergeQueues.freeze(ref, state.branch)]);
    const verdicts = Object.fromEntries([...judged].map(([commit, { verdict }]) => [commit, verdict]));
    const { batch, depth } = rules.queue;
    const world: World = {
      base,
      entries,
      verdicts,
      frozen: freeze !== undefined,
      batch,
      depth,
      badShare: badShareOf(record.failures),
    };
    const { queue: plan, action } = planQueue(state.plan, world);
    await adoptPlan(ctx, state, plan);

    switch (action.do) {
      case "extend":
        await extend(ctx, action.onto, entriesOf(action.entries, entries));
        break;
      case "eject": {
        const { commit } = action.link;
        const judgement = judged.get(commit);
        if (!judgement) return SOON_MS;
        const isPublic = entries.every((entry) => entry.isPublic);
        const pageOf = ({ id }: RunView) => id && pageUrl(ctx.settings, runPath(ref, id), isPublic);
        const problems = failureProblems(rules, commit, judgement, pageOf);
        record.failures = withResults(record.failures, true);
        await eject(ctx, entriesOf([action.link], entries), problems);
        break;
      }
      case "land":
        // What has landed may have changed the rules, so everything is read again.
        return (await land(ctx, action.links, entries)) ? 0 : SOON_MS;
      case "wait": {
        if (await startCandidates(ctx, entries)) break;
        await showPlaces(ctx, world, entries, freeze, judged);
        const changes = state.candidates.map(({ commit }) => (judged.get(commit)?.changesInSeconds ?? Infinity) * 1000);
        return Math.ceil(Math.max(SOON_MS, Math.min(REQUEUE_MS, ...changes)));
      }
    }
  }
  return 0;
}

const median = (values: number[]): number | undefined =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

/** Rounds to 1, 5 or 30 minutes, so that a distant estimate changes less often. */
function inMinutes(seconds: number): number {
  const step = seconds < 600 ? 1 : seconds < 7200 ? 5 : 30;
  return Math.max(1, Math.round(seconds / 60 / step)) * step;
}

/** Tells each pull request where it stands, when that has changed. */
async function showPlaces(
  ctx: BranchContext,
  world: World,
  entries: MergeQueueEntry[],
  freeze: Freeze | undefined,
  judged: Map<string, CandidateJudgement>,
): Promise<void> {
  const { state, record } = ctx;
  const places = placesIn(state.plan, world);
  const typical = median(record.durations) ?? median(entries.flatMap(({ seconds }) => seconds || []));
  const numberOf = new Map(entries.map(({ key, number }) => [key, number]));
  const views: Record<string, QueueView> = {};
  for (const [key, { place, companions, testing, setAside, rounds }] of places) {
    // The shortest candidate that contains the entry.
    const { chain, trials } = state.plan;
    const own = chain.slice(chain.findIndex((link) => link.key === key)).find(({ commit }) => trials.includes(commit));
    const silent = testing && own ? judged.get(own.commit)?.silent : undefined;
    views[key] = {
      ...{ state: "queued", testing, freeze, place: roundedPlace(place) },
      companions: companions.flatMap((other) => numberOf.get(other) ?? []),
      conflicts: setAside ? state.conflicts[key] : undefined,
      silent: silent?.length ? silent : undefined,
      minutes: typical === undefined ? undefined : inMinutes(rounds * typical),
    };
  }
  const changed = entries.filter(({ key }) => JSON.stringify(views[key]) !== JSON.stringify(state.views[key]));
  state.views = views;
  await ctx.save();
  await enqueuePulls(ctx, ctx.resumed ? entries : changed);
}
