import type { Cluster } from "../../k8s/cluster.ts";
import { findEnvironment, servingCommits } from "../../k8s/staging/index.ts";
import { type Attempted, attemptOf, type Failed } from "../../policy/staging.ts";
import type { Problem } from "../../problem.ts";
import type { PullRef } from "../../pull-ref.ts";
import type { Pass } from "../services.ts";
import { masked } from "./secrets.ts";

/** Undefined when there is no environment. */
export async function whatServes(
  cluster: Cluster,
  pull: PullRef,
): Promise<Pick<Attempted, "serving" | "paused"> | undefined> {
  const [found, running] = await Promise.all([findEnvironment(cluster, pull), servingCommits(cluster, pull)]);
  if (!found?.attempt || found.removing) return undefined;
  // An environment needn't have pods.
  return { serving: found.ready && !found.hasWorkloads ? [found.attempt.sha] : running, paused: found.paused };
}

/** Says what still runs. */
export async function fail(
  pass: Pass,
  status: Attempted,
  problems: Problem[],
  resumable?: Failed["resumable"],
): Promise<Failed> {
  const { environments, clusters, ref, lease, log } = pass;
  const failed = {
    ...attemptOf(status),
    phase: "failed",
    problems: await masked(pass, status, problems),
    serving: undefined,
    inLineSinceMs: undefined,
    resumable,
  } as const;
  if (!resumable) await environments.dropRendering(lease, ref);
  const cluster = clusters.get(status.cluster ?? "");
  try {
    return { ...failed, ...((cluster && (await whatServes(cluster, ref))) ?? { leftNothing: true }) };
  } catch (error) {
    // The cluster's silence may be the very failure that is to be reported.
    log.warn({ err: error }, "Can't tell what is still serving");
    return failed;
  }
}
