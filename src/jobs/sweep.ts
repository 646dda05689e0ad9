import { isAllowed, type ReconcileContext, type Services } from "../features/shared/services.ts";
import { enqueueLine } from "../features/staging/controller/place.ts";
import { remove } from "../features/staging/controller/remove.ts";
import { runClusters } from "../features/staging/e2e/index.ts";
import { pullsWithEnvironments, removeUnusedCrds } from "../features/staging/engine/index.ts";
import { pullsWithThrowaways } from "../features/staging/throwaway/pool.ts";
import { clustersOfJobs } from "../k8s/clusters.ts";
import { pullsWithRuns, removeRuns } from "../k8s/runs/index.ts";
import { allFinished, uniqueBy } from "../lib/collections.ts";
import { pullKey } from "../lib/pull-ref.ts";
import { grantedProfiles, grantFor } from "../policy/runs/grants.ts";
import { isShadowed } from "../policy/shadow.ts";
import { evictOverCap, removeExpired } from "../results/index.ts";
import { withLease } from "../store/lease.ts";
import type { Dormancy, KnownRepo } from "../store/overviews.ts";
import { isPushes } from "../store/pushes.ts";
import { type Controller, PULL_CONTROLLERS, park, parkedReconciles, REPO_CONTROLLERS } from "../store/queues.ts";
import { giveUpSlots } from "./give-up-slots.ts";
import { recover } from "./recovery/index.ts";
import { assertUnmoved, enqueueParked, relocate } from "./relocate.ts";

/** Promise "nothing is left behind". One part's failure mustn't keep the other parts from being swept. */
export async function sweep(services: Services): Promise<void> {
  const { storage, clusters } = services;
  await allFinished([
    enqueueHolders(services),
    recover(services),
    // In case a worker was killed between holding a reconcile back and asking for its turn.
    services.workQueues.giveTurns(),
    services.cluster && services.workQueues.keepPool(),
    removeExpired(storage).then(() => evictOverCap(storage)),
    keepWithinBounds(services),
    ...[...clusters.values()].map(removeUnusedCrds),
  ]);
}

/** Enqueues every pull request that has a slot or something on a cluster, in case its closing was missed. */
async function enqueueHolders(services: Services): Promise<void> {
  const { clusters, settings, slots, environments, workQueues } = services;
  const lists = await Promise.allSettled([
    slots.claimants(),
    environments.claimants(),
    environments.line().then((line) => line.map(({ pull }) => pull)),
    ...clustersOfJobs(clusters, Object.values(settings.podProfiles)).map((each) => pullsWithRuns(each, settings.runs)),
    pullsWithThrowaways(services),
    ...[...clusters.values()].map(pullsWithEnvironments),
  ]);
  const holders = lists.flatMap((list) => (list.status === "fulfilled" ? list.value : []));
  for (const pull of uniqueBy(holders, pullKey)) {
    for (const controller of isPushes(pull) ? ([...REPO_CONTROLLERS, "runs"] as const) : PULL_CONTROLLERS)
      await workQueues.enqueue(controller, { pull });
  }
  for (const list of lists) if (list.status === "rejected") throw list.reason;
}

// Cleans up what no reconcile will: the resources of repositories that are archived, suspended or gone.

const DAY_MS = 86_400_000;
/** A short suspension shouldn't cost an environment its data. */
const KEEP_ENVIRONMENT_MS = 3_600_000;

/** A failure in one repository mustn't keep the others from being maintained. */
async function keepWithinBounds(services: Services): Promise<void> {
  const errors: unknown[] = [];
  for (const repo of await services.overviews.repositories())
    await maintain(services, repo).catch((error: unknown) => errors.push(error));
  if (errors.length > 0) throw errors[0];
}

/** The gaps between checks of a dormant repository double, up to a day. */
const isDue = ({ sinceMs, checkedAtMs }: Dormancy) =>
  Date.now() - checkedAtMs >= Math.min(checkedAtMs - sinceMs, DAY_MS);

async function maintain(services: Services, known: KnownRepo): Promise<void> {
  const isInDoubt =
    (known.dormant && isDue(known.dormant)) ||
    !(await isAllowed(services, known)) ||
    (await services.repos.wasRemoved(known));
  const repo = isInDoubt ? await relocate(services, known) : known;
  if (!repo) return;
  // A reconcile can park itself just as its repository comes back.
  if (!repo.dormant) return enqueueParked(services, repo);
  if (isShadowed(services.settings, repo)) return;

  const { sinceMs } = repo.dormant;
  const { redis, settings, workQueues } = services;
  // The sweep enqueues every pull request that has something on a cluster, so all of those are parked.
  for (const { lane: controller, number, vacated } of await parkedReconciles(redis, repo)) {
    if (vacated || (controller !== "runs" && controller !== "staging")) continue;
    const ref = { ...repo, dormant: undefined, number };
    const enqueue = (other: Controller) => workQueues.enqueue(other, { pull: ref });
    await withLease(redis, `${controller}:${pullKey(ref)}`, settings.leaseMs, async (lease) => {
      const ctx: ReconcileContext = {
        ...services,
        ref,
        lease,
        failures: 0,
        resumed: false,
        wasCutShort: false,
        worth: "cosmetic",
        enqueue,
        assertUnmoved: () => assertUnmoved(services, ref),
      };
      if (await (controller === "runs" ? vacateRuns(ctx) : vacateStaging(ctx, sinceMs)))
        await park(redis, controller, ref, true);
    });
  }
}

// The specs stay in the record, so runs and staging start again when the repository comes back.
async function vacateRuns(ctx: ReconcileContext): Promise<boolean> {
  const { clusters, settings, ref } = ctx;
  await runClusters.release(ctx, []);
  const hosts = clustersOfJobs(clusters, grantedProfiles(grantFor(settings, ref)));
  const removals = await allFinished(hosts.map((each) => removeRuns(each, settings.runs, ref, [])));
  await giveUpSlots(ctx);
  return removals.every(({ remaining }) => remaining === 0);
}

async function vacateStaging(ctx: ReconcileContext, sinceMs: number): Promise<boolean> {
  const { environments, pulls, lease, ref } = ctx;
  if (await environments.leaveLine(lease, ref)) await enqueueLine(ctx);
  if (Date.now() - sinceMs < KEEP_ENVIRONMENT_MS) return false;
  const status = await remove(ctx, { want: "removed", id: "dormant" }, await pulls.stagingStatus(ref));
  if (status) await pulls.saveStagingStatus(lease, ref, status);
  return status?.phase !== "removing";
}
