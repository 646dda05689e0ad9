// A worker reads a run's Secrets for two reasons: to name a missing one at once, and to mask their values.
import type { V1Job, V1Secret } from "@kubernetes/client-node";
import { maskText } from "../../lib/masking.ts";
import type { Problem } from "../../lib/problem.ts";
import type { Changes, RunOutcome, RunSecret, RunSpec } from "../../policy/runs/types.ts";
import { type Cluster, hasStatus } from "../cluster.ts";
import { storedAccess } from "./access.ts";
import { HAS_KUBECONFIG, SECRETS_VERSION, STARTED_AT } from "./job.ts";

interface SecretValues {
  /** Only the values that the pod is given. */
  values: string[];
  /** Changes whenever one of the Secrets does, and tells nothing of their values. */
  version: string;
}

const MAX_DETAIL_CHARS = 2000;

const unusable = (cause: string): Problem => ({
  cause,
  remedy: "Correct `.github/slipway.yml`, or ask whoever runs this Slipway to put it right, then comment `/retest`.",
});

/** The Secret, or a sentence on why it can't be had. */
export async function readGrantedSecret(cluster: Cluster, namespace: string, name: string): Promise<V1Secret | string> {
  try {
    const secret = await cluster.core.readNamespacedSecret({ namespace, name });
    const isToken = secret.type === "kubernetes.io/service-account-token";
    return isToken
      ? `The Secret \`${name}\` is a service-account token, which no pull request's code may hold.`
      : secret;
  } catch (error) {
    if (hasStatus(error, 404)) return `There is no Secret \`${name}\` in \`${namespace}\`.`;
    if (hasStatus(error, 403)) return `Slipway needs \`get\` on the Secret \`${name}\` in \`${namespace}\`.`;
    throw error;
  }
}

export async function readSecrets(
  cluster: Cluster,
  namespace: string,
  secrets: RunSecret[] = [],
): Promise<SecretValues | Problem> {
  const values: string[] = [];
  const versions: string[] = [];
  for (const { name, env = {}, files = {}, mountPath } of secrets) {
    const secret = await readGrantedSecret(cluster, namespace, name);
    if (typeof secret === "string") return unusable(secret);
    const data = new Map(Object.entries(secret.data ?? {}));
    const missing = [...Object.values(env), ...Object.values(files)].find((key) => !data.has(key));
    if (missing !== undefined) return unusable(`The Secret \`${name}\` has no key \`${missing}\`.`);
    for (const key of mountPath ? data.keys() : Object.values(env)) {
      values.push(Buffer.from(data.get(key) ?? "", "base64").toString());
    }
    versions.push(secret.metadata?.resourceVersion ?? "");
  }
  return { values: [...new Set(values)].filter(Boolean), version: versions.join(",") };
}

/** The values that the pod was given, unless a Secret has changed or gone since. */
export async function secretsGivenTo(
  cluster: Cluster,
  job: V1Job,
  spec: Pick<RunSpec, "secrets">,
): Promise<string[] | undefined> {
  const { namespace = "", annotations = {} } = job.metadata ?? {};
  const now = await readSecrets(cluster, namespace, spec.secrets);
  if (!("values" in now) || now.version !== (annotations[SECRETS_VERSION] ?? "")) return undefined;
  if (!annotations[HAS_KUBECONFIG]) return now.values;
  const access = await storedAccess(cluster, job);
  return access || !annotations[STARTED_AT] ? [...now.values, ...(access?.masked ?? [])] : undefined;
}

function maskChanges(changes: Changes, secrets: string[] | undefined): Changes {
  if (secrets?.length === 0) return changes;
  if (!secrets) return { ...changes, files: [], diff: "", truncated: changes.fileCount > 0 };
  // The cap may have cut a value in two.
  const wholeLines = changes.diff.slice(0, changes.diff.lastIndexOf("\n") + 1);
  return {
    ...changes,
    files: changes.files.map((file) => ({ ...file, path: maskText(file.path, secrets) })),
    diff: maskText(wholeLines, secrets),
  };
}

/** Masks a pod's output for storing and showing. When the Secrets' values are unknown, the output is dropped. */
export function maskOutcome(outcome: RunOutcome, secrets: string[] | undefined): RunOutcome {
  if (outcome.kind === "exited") {
    return outcome.changes ? { ...outcome, changes: maskChanges(outcome.changes, secrets) } : outcome;
  }
  const { detail, ...problem } = outcome.problem;
  if (!detail || !secrets) return { ...outcome, problem };
  return { ...outcome, problem: { ...problem, detail: maskText(detail, secrets).trim().slice(-MAX_DETAIL_CHARS) } };
}
