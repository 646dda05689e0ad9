// The staging controller: moves the environment one step towards its spec.
import { isDeepStrictEqual } from "node:util";
import { outageIn } from "../../../k8s/outage.ts";
import { untilNextTry } from "../../../lib/outage.ts";
import { namespaceFor } from "../../../policy/namespace.ts";
import type { DeploySpec, StagingSpec, StagingStatus } from "../../../store/staging.ts";
import { encode } from "../../../store/store.ts";
import type { ReconcileContext, Reconciler } from "../../shared/services.ts";
import { stagingClaim } from "../throwaway/claim.ts";
import { deploy, resume } from "./deploy.ts";
import { afterOutage, duringOutage, fail } from "./fail.ts";
import { adopt, inspect, reconcilePause } from "./maintain.ts";
import { isMonitored, monitor, untilNextLook } from "./monitor.ts";
import { enqueueLine } from "./place.ts";
import { giveBackPlace, remove } from "./remove.ts";

/** Freeing a cluster enqueues those in line, unless another installation freed it or the worker was killed. */
const LOOK_AT_LINE_MS = 30_000;
/** A namespace takes a few seconds to go. */
const LOOK_AT_LEFTOVERS_MS = 3000;

const MAX_STEP_MS = 10_000;

/** Status fields that change in mid-deployment and aren't worth a reconcile of the pull request. */
const UNSEEN = { images: undefined, cluster: undefined, leftNothing: undefined };

export const reconcileStaging: Reconciler = async (ctx) => {
  const { pulls, ref, lease } = ctx;
  const [record, stored] = await Promise.all([pulls.record(ref), pulls.stagingStatus(ref)]);
  const spec = record?.staging;
  if (ctx.resumed) await ctx.enqueue("pull");

  let status = stored;
  const save = async (next: StagingStatus | undefined) => {
    if (!next || isSame(next, status)) return;
    const isNews = !isSame({ ...next, ...UNSEEN }, { ...status, ...UNSEEN });
    status = next;
    await pulls.saveStagingStatus(lease, ref, next);
    if (isNews) await ctx.enqueue("pull");
  };

  const triedAtMs = Date.now();
  try {
    await save(await takeSteps(ctx, spec, stored && afterOutage(stored, triedAtMs), save));
  } catch (error) {
    const cause = outageIn(error);
    if (!cause || !status) throw error;
    ctx.log.warn({ err: error }, "An outage holds staging up");
    await save(await duringOutage(ctx, spec, status, { cause, triedAtMs }));
  }
  if (status && spec?.inspect && spec.inspect.key !== status.inspection?.key) {
    await save({ ...status, inspection: await inspect(ctx, status, spec.inspect) });
  }
  return status?.outage ? untilNextTry(status.outage, Date.now()) : untilNextStep(status);
};

async function takeSteps(
  ctx: ReconcileContext,
  spec: StagingSpec | undefined,
  found: StagingStatus | undefined,
  save: (status: StagingStatus) => Promise<void>,
): Promise<StagingStatus | undefined> {
  const { environments, ref, lease } = ctx;
  let status = found;
  const advanceTo = async (next: StagingStatus | undefined) => {
    if (!next || isSame(next, status)) return;
    status = next;
    await save(next);
  };

  if (!status && spec?.want !== "removed") await advanceTo(await adopt(ctx, spec !== undefined));
  // A removal that has begun is finished first, whatever is wanted next.
  if (spec?.want === "removed" || status?.phase === "removing") {
    await advanceTo(await remove(ctx, spec ?? { want: "removed", id: status?.id ?? "" }, status));
  }
  if (spec?.want === "deployed" && status?.phase !== "removing") {
    await advanceTo(await begin(ctx, spec, status));
    // Each step is saved before the next, so that a killed worker's successor knows where the objects are.
    for (let before: unknown; before !== status && status && isUnderWay(status); ) {
      before = status;
      await advanceTo(await deploy(ctx, spec, status));
    }
    if (found?.phase === "failed" && status === found) await advanceTo(await resume(ctx, spec, found));
    if (status?.phase === "failed" && status.leftNothing) await advanceTo(await giveBackPlace(ctx, status));
    else if (status && "namespace" in status && status.phase !== "deploying")
      await advanceTo(await reconcilePause(ctx, spec, status));
  }
  if (found?.phase === "queued" && status?.phase !== "queued") await ctx.throwaways.leaveLine([stagingClaim(ref)]);
  if (status?.phase !== "queued" && (await environments.leaveLine(lease, ref))) await enqueueLine(ctx);
  // A rollout that ended in this reconcile has only just been checked.
  if (isMonitored(status) && (!found || (found.phase === status.phase && found.id === status.id)))
    await advanceTo(await monitor(ctx, spec, status));
  return status;
}

function untilNextStep(status: StagingStatus | undefined): number | undefined {
  if (status?.phase === "failed" && (status.leftNothing || status.resumable)) return LOOK_AT_LEFTOVERS_MS;
  if (status?.phase === "queued") return LOOK_AT_LINE_MS;
  // Requeue quickly at first, when most rollouts end, then back off.
  if (status && "startedAtMs" in status)
    return Math.min(20 + Math.round((Date.now() - status.startedAtMs) / 20), MAX_STEP_MS);
  return isMonitored(status) ? untilNextLook(status) : undefined;
}

const isSame = (a: object, b: object | undefined): boolean =>
  b !== undefined && isDeepStrictEqual(JSON.parse(encode(a)), JSON.parse(encode(b)));

const isUnderWay = (status: StagingStatus) =>
  status.phase === "deploying" || status.phase === "unacknowledged" || status.phase === "queued";

/** Starts on a new spec, once its builds allow. */
async function begin(
  ctx: ReconcileContext,
  spec: DeploySpec,
  status: StagingStatus | undefined,
): Promise<StagingStatus | undefined> {
  const { id, sha, by, builds } = spec;
  const earlier = status && "namespace" in status ? status : undefined;
  if (earlier?.id === id && earlier.phase !== "building") return undefined;
  const attempt = {
    ...{ id, sha, by, namespace: namespaceFor(ctx.settings.instance, ctx.ref) },
    cluster: earlier?.cluster,
    paused: earlier?.paused,
    serving: earlier?.phase === "ready" ? (earlier.trouble ? [] : [earlier.sha]) : earlier?.serving,
    lastReady: earlier?.phase === "ready" ? { sha: earlier.sha, links: earlier.links } : earlier?.lastReady,
    inLineSinceMs: earlier?.inLineSinceMs,
    inspection: earlier?.id === id ? earlier.inspection : undefined,
  };
  if (builds?.state === "waiting") return { ...attempt, phase: "building", on: builds.on };
  if (builds?.state === "failed") return fail(ctx, attempt, [builds.problem]);
  return { ...attempt, phase: "deploying", startedAtMs: Date.now() };
}
