import { allFinished } from "../../lib/collections.ts";
import { ProblemError } from "../../lib/problem.ts";
import type { PullRef } from "../../lib/pull-ref.ts";
import type { RunOutcome, RunPast, RunSettings, RunSpec } from "../../policy/runs/types.ts";
import { type Cluster, hasStatus, serverMessage, unlessMissing, unlessStatus } from "../cluster.ts";
import { fenceJobs } from "../network/jobs.ts";
import { carriesLabels, ownerLabels } from "../ownership.ts";
import { grantAccess, openEgress } from "./access.ts";
import { ASK_OWNER, assessRun, cannotStart, containerOf, secondsSince, unscheduledOf, withoutJob } from "./assess.ts";
import { collectOutcome, glimpseLog } from "./collect.ts";
import { ExecForbidden } from "./exec.ts";
import {
  buildJob,
  buildNamespace,
  deadlineOf,
  HELPER_CONTAINER,
  jobName,
  type RunIo,
  type RunProgress,
} from "./job.ts";
import { eventsOf, podOf, releaseHelper, sendCheckout } from "./pod.ts";
import { recordedGlimpse, recordedOutcome, recordOutcome, recordStart } from "./record.ts";
import { deleteJob } from "./remove.ts";
import type { NamespaceLimits } from "./resources.ts";
import { maskOutcome, readSecrets, secretsGivenTo } from "./secrets.ts";
import { assertNotStalled } from "./stalled.ts";

/**
 * Takes a run one step on, without waiting for its pod. Any worker may call it at any time, and again after it
 * rejects. Time limits are noticed here, so call it now and then even when the pod shows no change.
 */
export async function advanceRun(
  cluster: Cluster,
  settings: RunSettings,
  spec: RunSpec,
  io: RunIo,
  past: RunPast = {},
): Promise<RunProgress> {
  const { namespace } = settings;
  const name = jobName(cluster.instance, spec.pull, spec.id);
  const job = await unlessMissing(cluster.batch.readNamespacedJob({ namespace, name }));
  if (!job) return createJob(cluster, settings, spec, past);
  if (!carriesLabels(job.metadata, ownerLabels(cluster.instance, spec.pull))) {
    const cause = `The Job \`${namespace}/${name}\` exists, and isn't labelled as Slipway's.`;
    return { state: "finished", outcome: cannotStart({ cause, remedy: ASK_OWNER }) };
  }

  const pod = await podOf(cluster, job);
  const finish = async (outcome: RunOutcome): Promise<RunProgress> => {
    if (outcome.kind === "exited" && pod && containerOf(pod, HELPER_CONTAINER)?.state?.running) {
      // The outcome is already recorded, so don't wait. Should this fail, the Job's deadline ends the helper.
      void releaseHelper(cluster, pod).catch(() => {});
    }
    return { state: "finished", outcome };
  };
  const recorded = recordedOutcome(job);
  if (recorded) return finish(recorded);

  const events = pod && !unscheduledOf(pod) ? [] : await eventsOf(cluster, pod ?? job);
  const step = assessRun(settings, spec, { job, pod, events, past, now: new Date() });
  if (step.next === "remake-non-root") {
    await deleteJob(cluster, namespace, job.metadata ?? {});
    return createJob(cluster, settings, spec, past, true);
  }
  if (step.next === "let-run") {
    // Best effort: a failure doesn't affect the run.
    if (pod) await glimpseLog(cluster, job, pod, spec, past).catch(() => {});
    return { state: "running" };
  }
  await assertNotStalled(cluster, step, pod);
  if (step.next === "wait") return { state: "waiting", ...(step.note && { note: step.note }) };

  try {
    if (step.next !== "send-checkout") {
      const secrets = await secretsGivenTo(cluster, job, spec);
      const outcome = await collectOutcome(cluster, { spec, pod, step, secrets, glimpse: recordedGlimpse(job) }, io);
      return await finish(await recordOutcome(cluster, job, outcome));
    }
    if (!pod) throw new Error(`The run ${name} can't take a checkout without a pod.`);
    if (io.access && !(await grantAccess(cluster, job, pod, io.access))) return { state: "waiting" };
    if (spec.profile?.egress) await openEgress(cluster, job, "profile", spec.profile.egress);
    for (const [index, { folder, checkout }] of (io.furtherCheckouts ?? []).entries()) {
      const further = await checkout();
      await sendCheckout(cluster, pod, further, { index, folder }).finally(() => further.dispose());
    }
    const checkout = await io.checkout();
    await sendCheckout(cluster, pod, checkout).finally(() => checkout.dispose());
    const now = new Date();
    const deadline = deadlineOf(settings, spec, secondsSince(job.metadata?.creationTimestamp, now));
    await recordStart(cluster, job, now, deadline);
    return { state: "running" };
  } catch (error) {
    if (error instanceof ExecForbidden) {
      const cause = `Slipway needs \`get\` and \`create\` on \`pods/exec\` in \`${namespace}\`, and was refused.`;
      return finish(await recordOutcome(cluster, job, cannotStart({ cause, remedy: ASK_OWNER })));
    }
    // Another worker may have collected the run, and released its helper.
    const latest = await unlessMissing(cluster.batch.readNamespacedJob({ namespace, name }));
    const theirs = latest && recordedOutcome(latest);
    if (theirs) return { state: "finished", outcome: theirs };
    if (step.next === "give-up" && step.reason !== "timeout" && step.reason !== "out-of-memory") throw error;
    // A pod that ended meanwhile is no error: the next step reports what became of it.
    const current = await podOf(cluster, job);
    const gone = !current || current.metadata?.deletionTimestamp;
    if (gone || containerOf(current, HELPER_CONTAINER)?.state?.terminated) return { state: "running" };
    throw error;
  }
}

async function createJob(
  cluster: Cluster,
  settings: RunSettings,
  spec: RunSpec,
  past: RunPast,
  nonRoot = false,
): Promise<RunProgress> {
  const { namespace } = settings;
  const fenced = fenceJobs(cluster, settings);
  const [secrets, limits] = await allFinished([
    readSecrets(cluster, namespace, spec.secrets),
    limitsOf(cluster, namespace),
    // A failure is handled below, together with the Job's.
    fenced.catch(() => {}),
  ]);
  if ("cause" in secrets) return { state: "finished", outcome: cannotStart(secrets) };
  const body = buildJob(cluster.instance, settings, spec, secrets.version, { limits, nonRoot });
  const create = async (fence: Promise<void>) => {
    await fence;
    await unlessStatus([409], cluster.batch.createNamespacedJob({ namespace, body }));
  };
  try {
    // The Job comes first, so that where the namespace exists Slipway needs no right to namespaces.
    await create(fenced).catch(async (error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
      const missing = buildNamespace(cluster.instance, namespace);
      await unlessStatus([409], cluster.core.createNamespace({ body: missing }));
      await create(fenceJobs(cluster, settings));
    });
    return { state: "waiting" };
  } catch (error) {
    if (error instanceof ProblemError && error.problems[0])
      return { state: "finished", outcome: cannotStart(error.problems[0]) };
    if (!hasStatus(error, 400, 403, 413, 422)) throw error;
    const progress = withoutJob(settings, serverMessage(error), past, Date.now());
    return progress.state === "finished" ? { ...progress, outcome: maskOutcome(progress.outcome, []) } : progress;
  }
}

/** If Slipway may not read the limits, the run goes ahead, and any refusal names the limit that it broke. */
async function limitsOf({ core }: Cluster, namespace: string): Promise<NamespaceLimits> {
  const [ranges, quotas] = await Promise.all([
    unlessStatus([403], core.listNamespacedLimitRange({ namespace })),
    unlessStatus([403], core.listNamespacedResourceQuota({ namespace })),
  ]);
  return { ranges: ranges?.items ?? [], quotas: quotas?.items ?? [] };
}

/** Time for a few attempts that each wait for a silent bucket. */
const MARGIN_SECONDS = 5 * 60;

/** Whether Kubernetes is about to end the run's pod, and its result with it. */
export async function isNearDeadline(
  cluster: Cluster,
  { namespace }: RunSettings,
  pull: PullRef,
  id: string,
): Promise<boolean> {
  const name = jobName(cluster.instance, pull, id);
  const { spec, status } = (await unlessMissing(cluster.batch.readNamespacedJob({ namespace, name }))) ?? {};
  return secondsSince(status?.startTime, new Date()) + MARGIN_SECONDS >= (spec?.activeDeadlineSeconds ?? Infinity);
}
