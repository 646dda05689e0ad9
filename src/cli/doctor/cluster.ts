// Creating a SelfSubjectAccessReview changes nothing: the API server doesn't store it.
import { isDeepStrictEqual } from "node:util";
import type { V1APIGroupList, V1Namespace, V1SelfSubjectAccessReview } from "@kubernetes/client-node";
import type { Settings } from "../../config/settings.ts";
import { MAIN_CLUSTER, NO_STAGING_GRANT } from "../../config/staging-grant.ts";
import { isBuiltIn } from "../../features/staging/engine/adapt/kinds.ts";
import { ciliumPolicies } from "../../features/staging/engine/fence.ts";
import { type Cluster, hasStatus, serverMessage } from "../../k8s/cluster.ts";
import { openClusters } from "../../k8s/clusters.ts";
import { discover, read, send } from "../../k8s/objects-api.ts";
import { groupBy, inBatches } from "../../lib/collections.ts";
import { messageOf } from "../../lib/problem.ts";
import { listed } from "../../lib/text/words.ts";
import { groupOf } from "../../manifests/manifest.ts";
import { type Check, checked, failed, failure, skipped, warning } from "./report.ts";
import {
  clusterKindsOf,
  grantsOn,
  jobRights,
  leavesEgressOpen,
  type Right,
  ROLE_RIGHTS,
  stagingRights,
  THROWAWAY_RIGHTS,
} from "./rights.ts";
import { networkOn, TRIAL_JOB, tryJobsCluster, tryStagingCluster } from "./trials.ts";

const GRANT_IT = "Add that to the role of Slipway's account. docs/operating/installing.md lists the rights.";

export async function checkClusters(settings: Settings, signal: AbortSignal): Promise<Check[]> {
  const checks = [...openClusters(settings)].map(async ([name, cluster]) => {
    try {
      const place = { cluster, settings: settings.runs, signal };
      const staging = await checkStaging(name, cluster, settings);
      if (name !== MAIN_CLUSTER) {
        const mayStage = staging.status === "ok" || staging.status === "warning";
        const runsJobs = Object.values(settings.podProfiles).some((profile) => profile.cluster === name);
        const jobs = runsJobs ? [await checkJobRights(name, cluster, settings)] : [];
        return [...jobs, staging, ...(mayStage ? [await tryStagingCluster(name, place)] : [])];
      }
      const [rights, namespace] = await Promise.all([
        checkJobRights(name, cluster, settings),
        checkJobsNamespace(cluster, settings),
      ]);
      const trials = [rights, namespace].some(({ status }) => status === "failed")
        ? [TRIAL_JOB, networkOn(name)].map((title) => skipped(title, "It needs the rights and the namespace above."))
        : await tryJobsCluster(name, place);
      return [rights, namespace, ...trials, staging, ...(await checkThrowaways(cluster, settings))];
    } catch (error) {
      const reason = hasStatus(error, 401, 403, 404, 500, 503) ? serverMessage(error) : messageOf(error).split("\n")[0];
      const setting = name === MAIN_CLUSTER ? "KUBECONFIG" : "SLIPWAY_STAGING_KUBECONFIG";
      return failed(`cluster ${name}`, {
        cause: `The cluster can't be asked: ${reason}.`,
        remedy: `Check that it is running, and the address and credentials in ${setting}.`,
      });
    }
  });
  return (await Promise.all(checks)).flat();
}

async function isAllowed(cluster: Cluster, { resource: written, namespace, name }: Right, verb: string) {
  const [type = "", subresource] = written.split("/");
  const [resource, ...group] = type.split(".");
  const resourceAttributes = { verb, group: group.join("."), resource, subresource, namespace, name };
  const path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
  const { body } = await send<V1SelfSubjectAccessReview>(cluster, "POST", path, {
    body: { spec: { resourceAttributes } },
  });
  return body.status?.allowed === true;
}

/** The missing rights, such as "get and list on pods and secrets; create on pods/exec". Empty when none is. */
async function lacking(cluster: Cluster, rights: Right[]): Promise<string> {
  const answers = await inBatches(rights, async (right) => {
    const allowed = await Promise.all(right.verbs.map((verb) => isAllowed(cluster, right, verb)));
    return { ...right, verbs: right.verbs.filter((_, index) => !allowed[index]) };
  });
  const denied = groupBy(
    answers.filter(({ verbs }) => verbs.length > 0),
    ({ verbs }) => listed(verbs),
  );
  const named = ({ resource, name, namespace }: Right) =>
    `${resource}${name ? ` named ${name}` : ""}${namespace ? ` in ${namespace}` : ""}`;
  return [...denied].map(([verbs, each]) => `${verbs} on ${listed(each.map(named), "and", each.length)}`).join("; ");
}

async function checkJobRights(name: string, cluster: Cluster, { runs, grants }: Settings): Promise<Check> {
  const denied = await lacking(cluster, jobRights(runs.namespace, grants, name));
  return checked(
    name === MAIN_CLUSTER ? "job rights" : `job rights on ${name}`,
    `Slipway may run jobs in ${runs.namespace}.`,
    [denied !== "" && failure(`Slipway lacks ${denied}.`, GRANT_IT)],
  );
}

async function checkThrowaways(cluster: Cluster, { throwaway }: Settings): Promise<Check[]> {
  const templates = Object.keys(throwaway.templates);
  if (templates.length === 0) return [];
  const denied = await lacking(cluster, THROWAWAY_RIGHTS);
  return [
    checked("throwaway clusters", `Slipway may fence and reach those of ${listed(templates)}.`, [
      denied !== "" && failure(`For throwaway clusters, Slipway lacks ${denied}.`, GRANT_IT),
    ]),
  ];
}

async function checkJobsNamespace(cluster: Cluster, { runs: { namespace }, staging }: Settings): Promise<Check> {
  const name = "jobs namespace";
  if (namespace === staging.ownNamespace) {
    return failed(name, {
      cause: `Jobs would run in ${namespace}, beside Slipway's own Secrets.`,
      remedy: "Set SLIPWAY_JOBS_NAMESPACE to another namespace.",
    });
  }
  let found: V1Namespace | undefined;
  try {
    found = await read<V1Namespace>(cluster, `/api/v1/namespaces/${namespace}`);
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return skipped(name, `Slipway may not look whether ${namespace} exists.`);
  }
  if (found) {
    return checked(name, `${namespace} exists.`, [
      found.status?.phase === "Terminating" &&
        failure(`${namespace} is being deleted.`, "Wait until it is gone, or set another SLIPWAY_JOBS_NAMESPACE."),
    ]);
  }
  return checked(name, `${namespace} was missing, and Slipway may create it.`, [
    (await lacking(cluster, [{ resource: "namespaces", verbs: ["create"] }])) !== "" &&
      failure(
        `${namespace} doesn't exist, and Slipway may not create it.`,
        `Run \`kubectl create namespace ${namespace}\`.`,
      ),
  ]);
}

/** Maps each kind, as a grant writes it, to its resource name on this cluster. */
async function resourcesOf(cluster: Cluster, kinds: string[]): Promise<Map<string, string>> {
  if (kinds.length === 0) return new Map();
  const groups = (await read<V1APIGroupList>(cluster, "/apis"))?.groups ?? [];
  const isOwn = (apiVersion: string) => isBuiltIn({ apiVersion, kind: "", metadata: { name: "" } });
  const versions = groups.flatMap(({ name, versions }) =>
    versions
      .map((each) => each.groupVersion)
      .filter((each) => isOwn(each) || kinds.some((kind) => kind.endsWith(`.${name}`))),
  );
  const found = new Map<string, string>();
  for (const resource of await discover(cluster, ["v1", ...versions])) {
    const suffix = groupOf(resource) && `.${groupOf(resource)}`;
    const names = [resource.kind + suffix, ...(isOwn(resource.apiVersion) ? [resource.kind] : [])];
    for (const name of names.filter((each) => kinds.includes(each))) found.set(name, resource.plural + suffix);
  }
  return found;
}

async function checkStaging(name: string, cluster: Cluster, settings: Settings): Promise<Check> {
  const title = `staging on ${name}`;
  const grants = grantsOn(name, settings.grants);
  if (grants.length === 0) return skipped(title, "No grant lets a repository stage there.");
  const kinds = clusterKindsOf(grants);
  const resources = await resourcesOf(cluster, kinds);
  const unknown = kinds.filter((kind) => !resources.has(kind));
  const forCilium = await ciliumPolicies(cluster);
  const granted = [...resources.values(), ...forCilium.map(({ plural }) => `${plural}.cilium.io`)];
  const denied = await lacking(cluster, stagingRights(name, grants, granted));
  const deniedOnRoles = await lacking(cluster, ROLE_RIGHTS);
  // A cluster that no grant mentions may be meant for jobs alone.
  const isMeant = grants.some((grant) => !isDeepStrictEqual(grant, NO_STAGING_GRANT));
  return checked(title, "Slipway may create environments, with all that is granted.", [
    denied !== "" && (isMeant ? failure : warning)(`For staging, Slipway lacks ${denied}.`, GRANT_IT),
    deniedOnRoles !== "" &&
      warning(`Slipway lacks ${deniedOnRoles}, so a staged role can grant only what Slipway holds.`, GRANT_IT),
    grants.some(leavesEgressOpen) &&
      warning(
        "A grant's `networkPolicy` takes the default's place and says nothing on egress, so those environments reach everything.",
        "Remove it, or add `Egress` to its `policyTypes`. See docs/operating/security.md.",
      ),
    unknown.length > 0 &&
      warning(
        `The cluster doesn't serve ${listed(unknown)}, so the rights to that are unchecked.`,
        "Correct `clusterKinds`, unless staging itself brings the CRD.",
      ),
  ]);
}
