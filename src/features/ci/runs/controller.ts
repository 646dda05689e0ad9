// Keeps the cluster running exactly the runs that the record wants, as slots allow, and stores how they end.
import { isDeepStrictEqual } from "node:util";
import { clustersOfJobs } from "../../../k8s/clusters.ts";
import { outageIn } from "../../../k8s/outage.ts";
import { cannotStart, longWaitIn, removeRuns } from "../../../k8s/runs/index.ts";
import type { RunProgress } from "../../../k8s/runs/job.ts";
import { allFinished } from "../../../lib/collections.ts";
import { runFinished } from "../../../lib/metric-events.ts";
import { untilNextTry } from "../../../lib/outage.ts";
import { pullKey } from "../../../lib/pull-ref.ts";
import { clip, plural, quoted } from "../../../lib/text/words.ts";
import { grantedProfiles, grantFor, privilegesOf, refusalOf } from "../../../policy/runs/grants.ts";
import { runId, type WantedRun } from "../../../policy/runs/planner.ts";
import type { Allowance } from "../../../policy/runs/pod-profiles.ts";
import { changedRecords, type RunState, type RunsSeen } from "../../../policy/runs/records.ts";
import type { SlotRequest } from "../../../policy/runs/slots.ts";
import type { RunOutcome, RunSpec } from "../../../policy/runs/types.ts";
import type { RunResults } from "../../../store/pull-record.ts";
import { isPushes } from "../../../store/pushes.ts";
import { REPO_CONTROLLERS } from "../../../store/queues.ts";
import { openRunRecords, saveRunRecords, wantedRuns } from "../../../store/runs.ts";
import { NO_CLUSTER, type ReconcileContext } from "../../shared/services.ts";
import { type Advanced, advanceOrWait, podId, type RunsContext } from "./advance.ts";

/** The pod watch enqueues on changes. This requeue catches timeouts, and pods that are never created. */
const REQUEUE_MS = 5000;
/** Whoever frees a slot enqueues the next in line. This requeue covers a worker that was killed just then. */
const SLOT_REQUEUE_MS = 60_000;
const MAX_LOSSES = 3;

const withoutSlot = ({ concurrency }: WantedRun): RunState => ({
  state: "waiting",
  note: concurrency
    ? `It waits its turn: at most ${plural(concurrency.max, "run")} of ${quoted(concurrency.group)} can go at once.`
    : "Other runs hold all the pods that it may use.",
});

export async function reconcileRuns(ctx: RunsContext): Promise<number | undefined> {
  const { pulls, slots, ref, cluster, lease, settings } = ctx;
  const [wanted, stored] = await Promise.all([wantedRuns(ctx.redis, ref), pulls.runResults(ref)]);
  const stillWanted = <T>(byId: Record<string, T> = {}) =>
    Object.fromEntries(Object.entries(byId).filter(([id]) => wanted.some((run) => runId(run) === id)));
  const results = {
    outcomes: stillWanted(stored.outcomes),
    losses: stillWanted(stored.losses),
    outages: stillWanted(stored.outages),
    excusedMs: stillWanted(stored.excusedMs),
    waits: stillWanted(stored.waits),
    pasts: stillWanted(stored.pasts),
  };
  const unfinished = () => wanted.filter((run) => !results.outcomes[runId(run)]);

  const grant = grantFor(settings, ref);
  for (const run of unfinished()) {
    const refusal = cluster ? refusalOf(run, grant, ref) : NO_CLUSTER;
    if (refusal) results.outcomes[runId(run)] = cannotStart(refusal);
  }

  // A run that waits for a cluster holds no pod's slot meanwhile.
  const isInLine = (run: WantedRun) => results.pasts[runId(run)]?.setup?.isInLine;
  const needingSlots = () =>
    unfinished()
      .filter((run) => !isInLine(run))
      .map(runId);
  const limits = Object.fromEntries(
    unfinished().flatMap((run) => (run.concurrency ? [[runId(run), run.concurrency]] : [])),
  );
  // Schedules can keep their place at the head of the line for ever, and nobody is waiting for them.
  const scheduled = wanted.filter(({ context }) => context.trigger === "schedule").map(runId);
  const yielding = scheduled.length > 0 ? scheduled : undefined;
  const request = (ids: string[]) => requestSlots(ctx, { ids, maxPods: grant.maxPods, limits, yielding });
  // A superseded run keeps its slot until its pod has been deleted, below.
  const held = await request([...(await slots.held(ref)), ...needingSlots()]);
  const admitted = () => unfinished().filter((run) => held.includes(runId(run)) || isInLine(run));
  const soon: number[] = [];
  const standings: Record<string, RunState> = {};
  for (const run of unfinished()) if (!held.includes(runId(run))) standings[runId(run)] = withoutSlot(run);
  // One run's trouble mustn't lose another's result.
  const steps = await Promise.allSettled(
    admitted().map(async (run) => {
      const id = podId(run, results);
      const progress = await advanceOrWait(ctx, results, run, grant);
      if (!progress) return;
      standings[runId(run)] = runStateOf(progress, id, privilegesOf(run, grant, ref));
      const wait =
        progress.state === "waiting" && (progress.setup?.isInLine ? progress.note : longWaitIn(progress.note));
      if (progress.requeueInMs !== undefined) soon.push(progress.requeueInMs);
      if (wait) results.waits[runId(run)] = wait;
      else delete results.waits[runId(run)];
      remember(results, run, progress);
      if (progress.state === "finished") take(results, run, progress.outcome);
    }),
  );
  const nothing = { outages: {}, excusedMs: {}, waits: {}, pasts: {} };
  const changed = !isDeepStrictEqual({ ...stored, ...results }, { ...nothing, ...stored });
  if (changed) await pulls.saveRunResults(lease, ref, results);
  if (changed || ctx.resumed)
    for (const controller of isPushes(ref) ? REPO_CONTROLLERS : (["pull"] as const)) await ctx.enqueue(controller);
  const { outages, outcomes } = results;
  await keepRecords(ctx, { wanted, standings, outages, outcomes, earlierOutcomes: stored.outcomes });

  lease.assertHeld();
  // A run that has just left the line has its cluster before it has a slot.
  const begun = unfinished().filter((run) => held.includes(runId(run)) || results.pasts[runId(run)]?.setup);
  const keep = begun.flatMap((run) => [podId(run, results), ...(results.pasts[runId(run)]?.setup?.builds ?? [])]);
  const wasLost = Object.entries(results.losses).some(([id, losses]) => losses !== stored.losses[id]);
  const going = unfinished().map(runId);
  const hasEnded = wasLost || going.length === 0 || held.some((id) => !going.includes(id));
  const [remaining] = await allFinished([removeOthers(ctx, keep), hasEnded && removeElsewhere(ctx, grant, keep)]);
  const nowHeld = remaining === "unknown" ? held : await request(needingSlots());
  for (const step of steps) if (step.status === "rejected") throw step.reason;

  if (wasLost || nowHeld.some((id) => !held.includes(id))) await ctx.enqueue("runs");
  const waits = admitted().map((run) => {
    const outage = outages[runId(run)];
    return outage ? untilNextTry(outage, Date.now()) : REQUEUE_MS;
  });
  if (waits.length > 0) return Math.min(...waits, ...soon);
  if (remaining !== 0 || nowHeld.length > 0) return REQUEUE_MS;
  return unfinished().length > 0 ? SLOT_REQUEUE_MS : undefined;
}

/** How many of the other runs' Jobs and pods remain. */
async function removeOthers(ctx: RunsContext, keep: string[]): Promise<number | "unknown"> {
  const { cluster, settings, ref, log, runClusters } = ctx;
  if (!cluster) return 0;
  try {
    const [{ remaining }] = await allFinished([
      removeRuns(cluster, settings.runs, ref, keep),
      runClusters.release(ctx, keep),
    ]);
    return remaining;
  } catch (error) {
    if (!outageIn(error)) throw error;
    log.debug({ err: error }, "Can't remove runs yet");
    return "unknown";
  }
}

/** One cluster that is away mustn't keep the slots of runs on the others. The sweep finds what is left there. */
async function removeElsewhere(
  { cluster, clusters, settings, ref, log }: RunsContext,
  grant: Allowance,
  keep: string[],
) {
  const others = clustersOfJobs(clusters, grantedProfiles(grant)).filter((each) => each !== cluster);
  const onError = (error: unknown) => log.warn({ err: error }, "Can't remove runs from a profile's cluster");
  await Promise.all(others.map((each) => removeRuns(each, settings.runs, ref, keep).catch(onError)));
}

function remember({ pasts }: Required<RunResults>, run: WantedRun, progress: Advanced): void {
  const id = runId(run);
  const isOver = progress.state === "finished";
  const wasCrowdedOut =
    pasts[id]?.wasCrowdedOut || (isOver && progress.outcome.kind === "broken" && progress.outcome.crowdedOut);
  const refusal = !isOver && progress.refusal;
  // Through JSON, so that it compares equal to what is stored.
  const setup = !isOver && progress.setup && JSON.parse(JSON.stringify(progress.setup));
  if (wasCrowdedOut || refusal || setup)
    pasts[id] = { ...(wasCrowdedOut && { wasCrowdedOut }), ...(refusal && { refusal }), ...(setup && { setup }) };
  else delete pasts[id];
}

/** A pod that was taken away is replaced, in the same slot. */
function take(results: RunResults, run: WantedRun, outcome: RunOutcome): void {
  const id = runId(run);
  const losses = results.losses[id] ?? 0;
  if (outcome.kind === "broken" && outcome.reason === "lost" && losses < MAX_LOSSES) results.losses[id] = losses + 1;
  else results.outcomes[id] = outcome;
}

async function requestSlots({ slots, workQueues, lease, ref }: ReconcileContext, request: Omit<SlotRequest, "pull">) {
  const { held, served } = await slots.request(lease, { pull: ref, ...request });
  for (const pull of served) if (pullKey(pull) !== pullKey(ref)) await workQueues.enqueue("runs", { pull });
  return held;
}

/** A run that goes on after its pod has finished is one whose pod was lost. */
function runStateOf(
  progress: RunProgress,
  id: string,
  { secrets = [], profile }: Pick<RunSpec, "secrets" | "profile">,
): RunState {
  if (progress.state === "finished") return { state: "waiting", note: "Its pod was taken away, so it gets another." };
  if (progress.state === "running")
    return { state: "running", pod: { id, secrets, ...(profile?.cluster && { cluster: profile.cluster }) } };
  return { state: "waiting", ...(progress.note && { note: clip(progress.note, 300) }) };
}

/** Keeps the records that the runs' pages show, and counts the runs that end. */
async function keepRecords(ctx: ReconcileContext, seen: Omit<RunsSeen, "open" | "now">): Promise<void> {
  const { redis, ref, lease, settings } = ctx;
  const changed = changedRecords({ ...seen, open: await openRunRecords(redis, ref), now: Date.now() });
  await saveRunRecords(lease, ref, changed, settings.results.retentionDays);
  for (const { ending, startedAt, endedAt } of changed) {
    if (ending) runFinished(ending.result, startedAt && endedAt && (endedAt - startedAt) / 1000);
  }
}
