// The rights that Slipway needs on a cluster, as listed in docs/operating/installing.md. Pure.

import type { Grants } from "../../config/grants.ts";
import { NO_STAGING_GRANT, type StagingGrant, stagingGrantFor } from "../../config/staging-grant.ts";
import { unique } from "../../lib/collections.ts";
import { itemsOf, RBAC_GROUP, stringsOf } from "../../manifests/manifest.ts";
import { secretGrant } from "../../policy/runs/grants.ts";

export interface Right {
  /** As kubectl writes it, such as `jobs.batch` or `pods/exec`. */
  resource: string;
  verbs: string[];
  /** Absent: throughout the cluster. */
  namespace?: string;
  name?: string;
}

const MANAGE = ["get", "list", "create", "patch", "delete"];
const CRDS = "customresourcedefinitions.apiextensions.k8s.io";
const on = (resources: string[], verbs: string[]): Right[] => resources.map((resource) => ({ resource, verbs }));

export function jobRights(namespace: string, grants: Grants, cluster: string): Right[] {
  const granted = Object.values(grants).flatMap(({ secrets, afterMerge }) => [
    ...secrets,
    ...(afterMerge?.secrets ?? []),
  ]);
  const secrets = unique(granted.map((each) => each.replace(/.*\//, ""))).filter((name) =>
    granted.includes(secretGrant(name, cluster)),
  );
  return [
    ...on(["jobs.batch"], MANAGE),
    ...on(["pods"], ["list", "watch", "delete"]),
    ...on(["pods/exec"], ["get", "create"]),
    ...on(["events", "limitranges", "resourcequotas"], ["list"]),
    ...on(["networkpolicies.networking.k8s.io"], ["get", "create", "patch", "delete"]),
    ...secrets.map((name) => ({ resource: "secrets", verbs: ["get"], name })),
  ].map((right) => ({ ...right, namespace }));
}

/** The effective grants that may stage on this cluster: one for each pattern, merged with wider patterns. */
export function grantsOn(cluster: string, grants: Grants): StagingGrant[] {
  const patterns = Object.keys(grants);
  const effective = patterns.map((pattern) => {
    const [owner = "*", repo = "*"] = pattern.split("/");
    return stagingGrantFor(grants, { owner, repo });
  });
  const coversAll = patterns.some((pattern) => pattern === "*" || pattern === "*/*");
  return [...effective, ...(coversAll ? [] : [NO_STAGING_GRANT])].filter(
    (grant) => grant.maxEnvironments > 0 && (grant.cluster === cluster || grant.pool.includes(cluster)),
  );
}

export const leavesEgressOpen = ({ networkPolicy: spec }: StagingGrant): boolean =>
  spec !== undefined &&
  !(spec.policyTypes ? stringsOf(spec.policyTypes).includes("Egress") : itemsOf(spec.egress).length);

/** Without `clusterWide`, ClusterRoleBindings become RoleBindings. */
export const clusterKindsOf = (grants: StagingGrant[]): string[] =>
  unique(
    grants.flatMap(({ clusterKinds, clusterWide }) =>
      clusterKinds.filter((kind) => clusterWide || !/^ClusterRoleBinding(\.|$)/.test(kind)),
    ),
  );

/** `granted` are the resources of the granted cluster-scoped kinds. */
export function stagingRights(cluster: string, grants: StagingGrant[], granted: string[]): Right[] {
  const staged = [
    ...["namespaces", "secrets", "configmaps", "services", "serviceaccounts", "deployments.apps"],
    ...["roles", "rolebindings", "clusterroles", "clusterrolebindings"].map((each) => `${each}.${RBAC_GROUP}`),
    ...["resourcequotas", "limitranges", "networkpolicies.networking.k8s.io"],
  ];
  const observed = ["pods", "events", "replicasets.apps", "statefulsets.apps", "daemonsets.apps", "jobs.batch"];
  const grantedCrds = granted.filter((each) => each === CRDS);
  const lease = { resource: "leases.coordination.k8s.io", namespace: "default" };
  return [
    ...on(unique([...staged, ...granted]), MANAGE),
    ...on(grantedCrds, ["update"]),
    ...on(granted.includes(CRDS) ? [] : [CRDS], ["get", "list"]),
    ...on(observed, ["list"]),
    ...on(["pods/log"], ["get"]),
    ...on(["subjectaccessreviews.authorization.k8s.io"], ["create"]),
    { resource: "endpointslices.discovery.k8s.io", verbs: ["get"], namespace: "default", name: "kubernetes" },
    ...on(["podtemplates"], ["create", "patch"]),
    ...(grants.some(({ pool }) => pool.includes(cluster))
      ? [
          { ...lease, verbs: ["create"] },
          { ...lease, verbs: ["get", "delete"], name: "slipway-exclusive" },
        ]
      : []),
  ];
}

/** Without these verbs, a staged role may grant only what Slipway itself holds. */
export const ROLE_RIGHTS: Right[] = on([`roles.${RBAC_GROUP}`, `clusterroles.${RBAC_GROUP}`], ["escalate", "bind"]);

/** Beside the rights to whatever a template makes. */
export const THROWAWAY_RIGHTS: Right[] = [
  { resource: "namespaces", verbs: ["get", "list", "create", "patch", "delete"] },
  { resource: "secrets", verbs: ["get", "create"] },
  { resource: "pods", verbs: ["get", "list", "delete"] },
  { resource: "pods/portforward", verbs: ["get", "create"] },
  { resource: "serviceaccounts/token", verbs: ["create"] },
  ...[
    ...["resourcequotas", "limitranges", "networkpolicies.networking.k8s.io"],
    ...["policies", "policybindings"].map((each) => `validatingadmission${each}.admissionregistration.k8s.io`),
  ].map((resource) => ({ resource, verbs: ["create", "patch"] })),
];
