// The controller of a repository's schedules: keeps their schedulers, specifies a run for each tick, and takes in
// the results. It makes no check runs, since a branch's tip may be a pull request's head or a queue's candidate.

import { isDeepStrictEqual } from "node:util";
import { pageUrl, runPath, schedulePath } from "../../../config/page-urls.ts";
import { branchTip } from "../../../github/refs.ts";
import type { RepoApi } from "../../../github/repo.ts";
import { groupBy, inBatches, unique } from "../../../lib/collections.ts";
import { runDefinitions } from "../../../policy/runs/definitions.ts";
import { runId } from "../../../policy/runs/planner.ts";
import type { Schedule, ScheduleChanges, ScheduleRecord } from "../../../store/schedules.ts";
import { isServed, type ReconcileContext, type Reconciler } from "../../shared/services.ts";
import { owesIssues, showIssues } from "./issues.ts";
import { type Results, startRun, takeResults, takeTicks, wantedRunsOf } from "./plan/runs.ts";
import { type Reading, readSchedules } from "./read.ts";

const MAX_SCHEDULES = 2000;
const ISSUES_REQUEUE_MS = 2000;

type Save = (changes?: Partial<Omit<ScheduleChanges, "runs">>) => Promise<void>;

export const reconcileSchedules: Reconciler = async (ctx) => {
  const { schedules, ref, lease } = ctx;
  const [stored, ticks, prompts] = await Promise.all([
    schedules.record(ref),
    schedules.ticks(ref),
    schedules.prompts(ref),
  ]);
  const record = stored ?? { schedules: [] };
  if (ctx.resumed) await ctx.enqueue("runs");
  if (!(await isServed(ctx, ref)))
    return abandon(ctx, unique([...record.schedules.map(({ id }) => id), ...ticks.keys()]));

  const save = saver(ctx, record);
  const ended = await endedRuns(ctx, record);
  await save({ ended });
  if (ended.length > 0 && wantedRunsOf(record).length === 0) await ctx.mirrors.of(ref).release();

  const api = await ctx.github.repo(ref, lease, ctx.worth);
  const due = takeTicks(record.schedules, ticks);
  const hasStrayTicks = [...ticks.keys()].some((id) => !record.schedules.some((each) => each.id === id));
  if (due.length > 0 || hasStrayTicks || !isDeepStrictEqual(prompts, record.synced?.prompts)) {
    const { sources, followsBranches, found } = await readSchedules(ctx, api, record.schedules.length > 0);
    const isBroken = !found;
    if (isBroken) ctx.log.warn("No scheduled job starts while the configuration is not valid");
    const removed = found ? await sync(ctx, record, found, [...ticks.keys()]) : [];
    if (found) await start(api, due, found);
    const leftOut = Math.max(0, (found?.wanted.length ?? 0) - MAX_SCHEDULES);
    // The schedulers are made once the record names them, and the prompts are marked last, so a crash loses neither.
    await save({ removed });
    await inBatches(record.schedules, async ({ id, timing }) => {
      lease.assertHeld();
      await ctx.workQueues.schedulers.keep(ref, id, timing);
    });
    record.synced = { prompts, atMs: Date.now(), sources, followsBranches, isBroken, leftOut };
  }
  await save();

  if (!owesIssues(record)) return undefined;
  await ctx.assertUnmoved();
  await showIssues(ctx, api, record, save);
  return owesIssues(record) ? ISSUES_REQUEUE_MS : undefined;
};

/** Writes only what has changed, and tells the runs controller of new specs. */
function saver(ctx: ReconcileContext, record: ScheduleRecord): Save {
  let saved = JSON.stringify(record);
  let savedRuns = wantedRunsOf(record).map(runId);
  return async ({ ended = [], removed = [] } = {}) => {
    const text = JSON.stringify(record);
    if (text === saved && removed.length === 0) return;
    const runs = wantedRunsOf(record);
    await ctx.schedules.save(ctx.lease, ctx.ref, record, { runs, ended, removed });
    if (!isDeepStrictEqual(runs.map(runId), savedRuns)) await ctx.enqueue("runs");
    [saved, savedRuns] = [text, runs.map(runId)];
  };
}

async function endedRuns({ pulls, ref, settings, cluster }: ReconcileContext, { schedules }: ScheduleRecord) {
  const results: Results = {
    outcomes: (await pulls.runResults(ref)).outcomes,
    hasCluster: cluster !== undefined,
    nowMs: Date.now(),
    linksFor: ({ id }, run) => ({
      run: pageUrl(settings, runPath(ref, runId(run)), run.context.isPublic),
      history: pageUrl(settings, schedulePath(ref, id), run.context.isPublic),
    }),
  };
  return schedules.flatMap((schedule) => {
    const run = takeResults(schedule, results);
    return run ? { id: schedule.id, run } : [];
  });
}

type Found = NonNullable<Reading["found"]>;

/** Gives the record the wanted schedules, and removes the other schedulers, whose ids it returns. */
async function sync(ctx: ReconcileContext, record: ScheduleRecord, found: Found, ticked: string[]): Promise<string[]> {
  const known = new Map(record.schedules.map((schedule) => [schedule.id, schedule]));
  record.schedules = found.wanted
    .slice(0, MAX_SCHEDULES)
    .map((wanted) => Object.assign(known.get(wanted.id) ?? {}, wanted));
  const kept = new Set(record.schedules.map(({ id }) => id));
  const removed = unique([...known.keys(), ...ticked]).filter((id) => !kept.has(id));
  await removeSchedulers(ctx, removed);
  // After a loss of Redis, nothing says which schedules there were.
  if (removed.length > 0 || (!record.synced && kept.size > 0)) record.mayHaveStrayIssues = true;
  return removed;
}

async function start(api: RepoApi, due: Schedule[], { configs, isPublic, wanted }: Found): Promise<void> {
  const nowMs = Date.now();
  const ids = new Set(wanted.map(({ id }) => id));
  for (const [branch, schedules] of groupBy(
    due.filter(({ id }) => ids.has(id)),
    ({ branch }) => branch,
  )) {
    const [config, sha] = [configs.get(branch), await branchTip(api, branch)];
    if (!config || !sha) continue;
    const definitions = runDefinitions(config, { sha, pr: "", namespace: "", ...api.at });
    for (const schedule of schedules) startRun(schedule, definitions, isPublic, nowMs);
  }
}

async function removeSchedulers({ workQueues, lease, ref }: ReconcileContext, ids: string[]): Promise<void> {
  await inBatches(ids, async (id) => {
    lease.assertHeld();
    await workQueues.schedulers.remove(ref, id);
  });
}

async function abandon(ctx: ReconcileContext, ids: string[]): Promise<undefined> {
  await removeSchedulers(ctx, ids);
  await ctx.schedules.forget(ctx.lease, ctx.ref, ids);
  if (ids.length > 0) await ctx.enqueue("runs");
}
