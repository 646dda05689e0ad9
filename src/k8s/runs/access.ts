// Gives a run its kubeconfig, and a way to that cluster. The Job owns what is made for that, so it goes with the Job.
import type { V1Job, V1Pod, V1Secret } from "@kubernetes/client-node";
import { type Cluster, unlessStatus } from "../cluster.ts";
import { policiesIn } from "../network/jobs.ts";
import { read, send } from "../objects-api.ts";
import { type ClusterAccess, RUN_LABEL } from "./job.ts";
import { sendKubeconfig } from "./pod.ts";

const secretsIn = ({ metadata }: V1Job): string => `/api/v1/namespaces/${metadata?.namespace}/secrets`;

/** Kept in a Secret that no pod mounts, for whichever worker has to mask the log. A stored format. */
export async function storedAccess(cluster: Cluster, job: V1Job): Promise<ClusterAccess | undefined> {
  const { access } = (await read<V1Secret>(cluster, `${secretsIn(job)}/${job.metadata?.name}`))?.data ?? {};
  return access ? JSON.parse(Buffer.from(access, "base64").toString()) : undefined;
}

function ownedBy({ metadata: { name = "", uid, labels } = {} }: V1Job, suffix = "") {
  return { name: name + suffix, labels, ownerReferences: [{ apiVersion: "batch/v1", kind: "Job", name, uid }] };
}

/** Adds rules for this Job's pod alone to those of every job. */
export async function openEgress(cluster: Cluster, job: V1Job, purpose: "access" | "profile", egress: unknown) {
  const { name, namespace = "" } = job.metadata ?? {};
  const spec = { podSelector: { matchLabels: { [RUN_LABEL]: name } }, policyTypes: ["Egress"], egress };
  const metadata = ownedBy(job, purpose === "profile" ? "-profile" : "");
  await unlessStatus([409], send(cluster, "POST", policiesIn(namespace), { body: { metadata, spec } }));
}

/** False while there is nothing to give yet. */
export async function grantAccess(
  cluster: Cluster,
  job: V1Job,
  pod: V1Pod,
  make: () => Promise<ClusterAccess | undefined>,
): Promise<boolean> {
  const stored = await storedAccess(cluster, job);
  const access = stored ?? (await make());
  if (!access) return false;
  const secret = {
    metadata: ownedBy(job),
    type: "slipway.dev/access.v1",
    stringData: { access: JSON.stringify(access) },
  };
  if (!stored) await send(cluster, "POST", secretsIn(job), { body: secret });
  await openEgress(cluster, job, "access", access.egress);
  await sendKubeconfig(cluster, pod, access.kubeconfig);
  return true;
}
