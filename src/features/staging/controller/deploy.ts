// One step of a deployment: first what must hold before the cluster is touched, then the rollout.
import { isDeepStrictEqual } from "node:util";
import { stagingGrantFor } from "../../../config/staging-grant.ts";
import { outageIn } from "../../../k8s/outage.ts";
import { allFinished } from "../../../lib/collections.ts";
import { ProblemError, problemsOf } from "../../../lib/problem.ts";
import { lengthOfTime, listed, quoted } from "../../../lib/text/words.ts";
import { refusal } from "../../../policy/commands/command.ts";
import { isThrowaway } from "../../../policy/namespace.ts";
import { superseded } from "../../../policy/runs/builds.ts";
import { pinImages } from "../../../registry/index.ts";
import type { Rendering } from "../../../store/environments.ts";
import type { Attempted, Deploying, DeploySpec, Failed, StagingStatus, Waiting } from "../../../store/staging.ts";
import { problemsFrom } from "../../shared/retry.ts";
import type { ReconcileContext } from "../../shared/services.ts";
import { advanceDeployment, NamespaceTerminating, type Progress } from "../engine/index.ts";
import { attemptOf, haveSameCauses } from "../plan/index.ts";
import { chooseTemplate } from "../throwaway/plan/choice.ts";
import { fail } from "./fail.ts";
import { claimEnvironment, clearWay, clusterNamed, eligibleClusters, guardOf, place, rulesFor } from "./place.ts";
import { renderingFor } from "./rendering.ts";
import { masked, secretsFor } from "./secrets.ts";
import { placeInThrowaway } from "./throwaway.ts";

type UnderWay = Extract<StagingStatus, { phase: "deploying" | "unacknowledged" | "queued" }>;

const MAX_FAILURES = 9;
/** How many grants one comment can show, and so how many one `/ack-review` covers. */
const MAX_GRANTS_SHOWN = 60;

const EXPLAIN_AFTER_MS = 3000;
const LIST_AFTER_MS = 15_000;

const STARTING: Waiting = { waitingFor: ["its throwaway cluster to start"], problems: [] };

const isOverdue = ({ config }: DeploySpec, startedAtMs: number): boolean =>
  Date.now() - startedAtMs > config.timeout * 1000;

const unacknowledged = ({ risky }: Rendering, { acknowledged = [] }: DeploySpec) =>
  risky.filter(({ id }) => !acknowledged.includes(id));

export async function deploy(ctx: ReconcileContext, spec: DeploySpec, status: UnderWay): Promise<StagingStatus> {
  const overdue = status.phase === "deploying" && isOverdue(spec, status.startedAtMs);
  try {
    const next =
      status.phase === "deploying" && status.images
        ? await rollOut(ctx, spec, status, status.images)
        : await prepare(ctx, spec, status);
    if ("phase" in next) return next;
    // A starting cluster has its template's time limit.
    if (!overdue || next === STARTING) return await withWaitingReason(ctx, status, next);
    const timeout = {
      cause: `After ${lengthOfTime(spec.config.timeout)}, Slipway was still waiting for ${listed(next.waitingFor)}.`,
      remedy: "If it only needs longer, raise `staging.timeout`.",
    };
    throw new ProblemError(...next.problems, timeout);
  } catch (error) {
    if (outageIn(error)) throw error;
    if (error instanceof NamespaceTerminating && !overdue) return status;
    const problems = problemsFrom(error, overdue || ctx.failures >= MAX_FAILURES, "The server's log has the details.");
    if (!problems) throw error;
    ctx.log.info({ err: error }, "A deployment failed");
    return fail(ctx, status, problems);
  }
}

/** Records what a rollout waits for only after a delay, since most end before anybody would read it. */
async function withWaitingReason(
  ctx: ReconcileContext,
  status: UnderWay,
  { waitingFor, problems }: Waiting,
): Promise<StagingStatus> {
  if (status.phase !== "deploying" || !(status.images || isThrowaway(status.cluster))) return status;
  const { waiting: shown, startedAtMs } = status;
  if (Date.now() - startedAtMs < (problems.length > 0 ? EXPLAIN_AFTER_MS : LIST_AFTER_MS) && !shown) return status;
  if (shown && isDeepStrictEqual(shown.waitingFor, waitingFor) && haveSameCauses(shown.problems, problems))
    return status;
  return { ...status, waiting: { waitingFor, problems: await masked(ctx, status, problems) } };
}

/** Advances a rollout that failed on a crashing container, in case the crashes have stopped. */
export async function resume(ctx: ReconcileContext, spec: DeploySpec, status: Failed): Promise<StagingStatus> {
  if (!status.resumable) return status;
  const { startedAtMs, images } = status.resumable;
  if (isOverdue(spec, startedAtMs) || status.paused) {
    await ctx.environments.dropRendering(ctx.lease, ctx.ref);
    return { ...status, resumable: undefined };
  }
  const progress = await advance(ctx, spec, status, images);
  if (progress.state === "ready") return readyAfter(ctx, spec, status, progress);
  return progress.state === "failed" && !progress.mayMend ? fail(ctx, status, progress.problems) : status;
}

async function prepare(ctx: ReconcileContext, spec: DeploySpec, status: UnderWay): Promise<StagingStatus | Waiting> {
  const { settings, ref } = ctx;
  if (spec.superseded) throw new ProblemError(superseded(spec.sha));
  const attempt = attemptOf(status);
  // The time limit leaves out any wait for a person or for a cluster.
  const deploying = {
    ...attempt,
    phase: "deploying",
    startedAtMs: "startedAtMs" in status ? status.startedAtMs : Date.now(),
  } as const;
  const clusters = eligibleClusters(ctx, spec);
  for (const name of clusters) await clusterNamed(ctx, name);
  const isAsWritten = spec.config.isolation === "cluster";
  if (isAsWritten) chooseTemplate(settings, ref, spec.config);
  await secretsFor(ctx, spec);

  const [rendering, { pinned, missing }] = await allFinished([
    // A chart must see its cluster, and a throwaway one has yet to start. Its grants need no acknowledging.
    isAsWritten ? undefined : renderingFor(ctx, spec, { namespace: status.namespace, clusters }),
    pinImages(spec.config.images, settings.registries, stagingGrantFor(settings.grants, ref).registries),
  ]);
  const grants = rendering ? unacknowledged(rendering, spec).slice(0, MAX_GRANTS_SHOWN) : [];
  if (grants.length > 0) return { ...attempt, phase: "unacknowledged", grants, isBaseUnseen: rendering?.isBaseUnseen };
  if (missing.length > 0) {
    if (JSON.stringify(missing) !== JSON.stringify("missing" in status && status.missing))
      return { ...deploying, missing };
    const problems = missing.map(({ image, reason }) => ({
      cause: `${quoted(image)} can't be deployed, because ${reason}.`,
      remedy:
        "Have a job in `staging.needs` push it. For a private registry, the server's owner must grant credentials.",
    }));
    return { waitingFor: ["its images"], problems };
  }
  if (!(await clearWay(ctx, spec, deploying))) {
    return status.phase === "deploying" ? { waitingFor: ["the earlier environment to go"], problems: [] } : deploying;
  }

  const inLineSinceMs = status.inLineSinceMs ?? Date.now();
  // Before the line, so that a pull request which may have no environment takes no cluster.
  if (isAsWritten) await claimEnvironment(ctx);
  const placement = await (isAsWritten ? placeInThrowaway(ctx, spec) : place(ctx, spec, inLineSinceMs));
  if ("place" in placement) return { ...attempt, ...placement, phase: "queued", cluster: undefined, inLineSinceMs };
  const placed = { ...deploying, cluster: placement.cluster, inLineSinceMs: undefined };
  if ("isStarting" in placement && placement.isStarting) return status.cluster === placed.cluster ? STARTING : placed;
  const problems = await claimEnvironment(ctx).catch(problemsOf);
  return problems
    ? fail(ctx, placed, problems)
    : { ...placed, images: pinned, ...(isAsWritten && { startedAtMs: Date.now() }) };
}

async function rollOut(
  ctx: ReconcileContext,
  spec: DeploySpec,
  status: Deploying,
  images: Record<string, string>,
): Promise<StagingStatus | Waiting> {
  const progress = await advance(ctx, spec, status, images);
  if (progress.state === "ready") return readyAfter(ctx, spec, status, progress);
  if (progress.state === "progressing") return progress;
  const resumable = progress.mayMend ? { startedAtMs: status.startedAtMs, images } : undefined;
  return fail(ctx, status, progress.problems, resumable);
}

async function advance(
  ctx: ReconcileContext,
  spec: DeploySpec,
  status: Attempted,
  images: Record<string, string>,
): Promise<Progress> {
  const { id, sha, by, config } = spec;
  const { namespace, cluster: name = "" } = status;
  const cluster = await clusterNamed(ctx, name);
  return advanceDeployment(
    cluster,
    { pull: ctx.ref, namespace },
    {
      ...{ deployment: id, sha, by, requires: config.requires, ready: config.ready },
      rules: await rulesFor(ctx, cluster, spec),
      guard: guardOf(ctx),
      async load(isUpgrade) {
        const rendering = await renderingFor(ctx, spec, { namespace, clusters: [name], isUpgrade });
        if (unacknowledged(rendering, spec).length === 0)
          return { ...rendering, images, secrets: await secretsFor(ctx, spec) };
        throw refusal("Its high-risk grants are no longer acknowledged.", "Deploy again to see them.");
      },
    },
  );
}

async function readyAfter(
  { environments, lease, ref }: ReconcileContext,
  { config: { links, notes } }: DeploySpec,
  status: Attempted,
  { notes: remarks, runsIn }: Extract<Progress, { state: "ready" }>,
): Promise<StagingStatus> {
  await environments.dropRendering(lease, ref);
  const attempt = { ...attemptOf(status), serving: undefined, lastReady: undefined, paused: undefined };
  return { ...attempt, phase: "ready", links, notes, remarks, runsIn, readyAtMs: Date.now() };
}
