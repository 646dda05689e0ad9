// The Secrets that `staging.secrets` names. They share the namespace and the grant of the jobs' Secrets.

import { MAIN_CLUSTER } from "../../../config/staging-grant.ts";
import { hasStatus } from "../../../k8s/cluster.ts";
import { readGrantedSecret } from "../../../k8s/runs/index.ts";
import { inBatches, unique } from "../../../lib/collections.ts";
import type { Problem } from "../../../lib/problem.ts";
import { listed, quoted } from "../../../lib/text/words.ts";
import { refusal } from "../../../policy/commands/command.ts";
import { grantFor } from "../../../policy/runs/grants.ts";
import type { Attempted, DeploySpec } from "../../../store/staging.ts";
import type { ReconcileContext } from "../../shared/services.ts";
import { type GrantedSecret, maskerFor } from "../engine/index.ts";
import { clusterNamed } from "./place.ts";
import { clusterOf } from "./throwaway.ts";

export async function secretsFor(
  ctx: ReconcileContext,
  { config }: Pick<DeploySpec, "config">,
): Promise<GrantedSecret[]> {
  const { settings, ref } = ctx;
  const names = unique(config.secrets ?? []);
  const ungranted = names.filter((name) => !grantFor(settings, ref).secrets.includes(name));
  if (ungranted.length > 0) {
    throw refusal(
      `\`staging.secrets\` names ${listed(ungranted.map(quoted))}, which this repository hasn't been granted.`,
      `Ask whoever runs Slipway to put each in the namespace ${quoted(settings.runs.namespace)}, and to add ${quoted(`secrets: [${ungranted.join(", ")}]`)} for ${quoted(`${ref.owner}/${ref.repo}`)} to SLIPWAY_GRANTS_FILE.`,
    );
  }
  return inBatches(names, async (name) => {
    const secret = name.startsWith("slipway-")
      ? "Secrets named `slipway-…` are Slipway's own in an environment."
      : await readGrantedSecret(await clusterNamed(ctx, MAIN_CLUSTER), settings.runs.namespace, name);
    if (typeof secret !== "string") return { name, type: secret.type ?? "Opaque", data: secret.data ?? {} };
    throw refusal(secret, "Correct `staging.secrets`, or ask whoever runs Slipway to put it right.");
  });
}

/** Masks Secret values in pod and chart output. If the values can't be read, the details are left out. */
export async function masked(
  ctx: ReconcileContext,
  { cluster: name, namespace }: Pick<Attempted, "cluster" | "namespace">,
  problems: Problem[],
): Promise<Problem[]> {
  if (problems.length === 0) return problems;
  const asItIs = (text: string) => text;
  const mask = await clusterOf(ctx, name)
    .then((cluster) => (cluster ? maskerFor(cluster, namespace) : asItIs))
    .catch((error: unknown) => {
      // If Slipway may not read Secrets there, it has copied none in.
      if (hasStatus(error, 403)) return asItIs;
      return void ctx.log.warn({ err: error }, "Can't read the Secrets to mask");
    });
  return problems.map(({ detail, ...problem }) =>
    mask ? { ...problem, cause: mask(problem.cause), ...(detail && { detail: mask(detail) }) } : problem,
  );
}
