// Tests whether a cluster enforces NetworkPolicies. One probe pod calls another, and nothing else.
import type { V1Job, V1Pod } from "@kubernetes/client-node";
import { fenceJobs, jobPods, policiesIn } from "../../k8s/network/jobs.ts";
import { layoutOf } from "../../k8s/network/layout.ts";
import { countsAsInternet, type PolicySpec, tcp } from "../../k8s/network/policy.ts";
import { send } from "../../k8s/objects-api.ts";
import { instanceLabels } from "../../k8s/ownership.ts";
import { buildJob, HELPER_CONTAINER, shell } from "../../k8s/runs/job.ts";
import { podOf } from "../../k8s/runs/pod.ts";
import { listed } from "../../lib/text/words.ts";
import { type Check, checked, warning } from "./report.ts";
import { PATIENCE_SECONDS, probePolicyName, specFor, type Visit, waitFor } from "./visit.ts";

/** `control` is open both ways. `egress` and `ingress` are each closed only by that side of the jobs' policy. */
export const PORTS = { control: 8470, egress: 8471, ingress: 8472 };

const LISTEN = `for port; do
  while :; do nc -l -p "$port" </dev/null >/dev/null || sleep 1; done &
done
trap exit TERM
wait`;

/**
 * Arguments: the address and the three ports. A port is closed once two calls in a row fail, and open if it answers for
 * some seconds, which a network plugin may need for a new pod. Failures count only while the control port answers.
 */
const CALL = `exec >/dev/termination-log 2>/dev/null
host=$1
call() { nc -w 2 "$host" "$1" </dev/null >/dev/null; }
answers() { for _ in $(seq "$2"); do call "$1" && return; sleep 0.5; done; return 1; }
stays_open() { for _ in 1 2 3 4 5 6; do sleep 0.5; answers "$1" 2 || return 0; done; echo "$2"; }
answers "$2" 12 || exit 0
open=$(stays_open "$3" egress & stays_open "$4" ingress; wait)
if answers "$2" 4; then echo control $open; fi`;

function probePolicy(instance: string): PolicySpec {
  const podSelector = jobPods(instance);
  return {
    podSelector,
    policyTypes: ["Ingress", "Egress"],
    ingress: [{ from: [{ podSelector }], ports: [PORTS.control, PORTS.egress].map(tcp) }],
    egress: [{ to: [{ podSelector }], ports: [PORTS.control, PORTS.ingress].map(tcp) }],
  };
}

interface Probe {
  /** The names of the ports that answered. */
  reached: string[];
  /** The listener's addresses that the policy treats as public internet. */
  exposed: string[];
}

/** A job's pod with only the helper container, so that admission treats the probe like a job. */
function probeJob(visit: Visit, name: string, script: string, args: unknown[]): V1Job {
  const job = buildJob(visit.cluster.instance, visit.settings, specFor(visit, name));
  const template = job.spec?.template ?? {};
  const pod = visit.admitted ?? template.spec;
  const helpers = pod?.containers.filter((container) => container.name === HELPER_CONTAINER) ?? [];
  const command = shell(script, ...args.map(String));
  template.spec = { ...pod, containers: helpers.map((helper) => ({ ...helper, command })) };
  return job;
}

async function start<T>({ cluster, settings, signal }: Visit, body: V1Job, wanted: (pod: V1Pod) => T | undefined) {
  const job = await cluster.batch.createNamespacedJob({ namespace: settings.namespace, body });
  const look = async () => {
    const pod = await podOf(cluster, job);
    return pod && wanted(pod);
  };
  return waitFor(settings.patienceSeconds ?? PATIENCE_SECONDS, look, signal);
}

/** Undefined when a pod didn't run. */
export async function probeNetwork(visit: Visit): Promise<Probe | undefined> {
  const { cluster, settings } = visit;
  await fenceJobs(cluster, settings);
  const metadata = { name: probePolicyName(cluster.instance), labels: instanceLabels(cluster.instance) };
  await send(cluster, "POST", policiesIn(settings.namespace), {
    body: { metadata, spec: probePolicy(cluster.instance) },
  });

  const ports = Object.values(PORTS);
  const addresses = await start(visit, probeJob(visit, "listener", LISTEN, ports), ({ status }) =>
    status?.phase === "Running" ? status.podIPs?.map(({ ip }) => ip) : undefined,
  );
  if (!addresses) return undefined;
  const ended = await start(
    visit,
    probeJob(visit, "caller", CALL, [addresses[0], ...ports]),
    ({ status }) => status?.containerStatuses?.find(({ name }) => name === HELPER_CONTAINER)?.state?.terminated,
  );
  const layout = await layoutOf(cluster);
  const exposed = addresses.filter((address) => countsAsInternet(address, layout, settings.network));
  return ended && { reached: ended.message?.match(/\w+/g) ?? [], exposed };
}

export function judgeProbe(name: string, probe: Probe | undefined): Check {
  const unknown = "It isn't known whether the cluster enforces NetworkPolicies";
  if (!probe) {
    const remedy = "Check that this cluster can pull SLIPWAY_HELPER_IMAGE, and has room for two small pods.";
    return checked(name, "", [warning(`${unknown}: the probe's pods didn't run.`, remedy)]);
  }
  const { reached, exposed } = probe;
  const [control, egress, ingress] = Object.keys(PORTS).map((port) => reached.includes(port));
  const others = "Look for another policy that selects every pod of that namespace";
  return checked(name, "The cluster enforces NetworkPolicies: one pod reached another only where allowed.", [
    !control &&
      warning(
        `${unknown}: one pod couldn't reach another even where that was allowed.`,
        "Check that SLIPWAY_HELPER_IMAGE has `nc`, and whether a cluster-wide policy keeps pods apart.",
      ),
    egress &&
      ingress &&
      warning(
        "The cluster doesn't enforce NetworkPolicies, or another policy allows everything, so a pull request's pods reach other pods, Redis and a cloud's metadata service.",
        "Turn enforcement on in its network plugin before you run strangers' code. See docs/operating/security.md.",
      ),
    egress &&
      !ingress &&
      warning("A job's pod can call other pods.", `${others}, and for the pods' range in SLIPWAY_NETWORK_ALLOW.`),
    ingress && !egress && warning("A job's pod can be called by other pods.", `${others}.`),
    exposed.length > 0 &&
      warning(
        `Pods have addresses such as ${listed(exposed)}, which the policy takes for the public internet.`,
        "Put the ranges of the cluster's pods, Services and nodes in SLIPWAY_NETWORK_DENY.",
      ),
  ]);
}
