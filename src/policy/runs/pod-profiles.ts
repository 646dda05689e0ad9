// Which pod profile a run gets, and which runs must wait for a writer's consent.
import type { RepoGrant } from "../../config/grants.ts";
import type { PodProfile } from "../../config/pod-profiles.ts";
import { matchesName } from "../../lib/text/patterns.ts";
import type { Workload } from "./definitions.ts";

/** What the server's owner has granted one repository, and the profiles that its grant may name. */
export interface Allowance extends RepoGrant {
  profiles: Record<string, PodProfile>;
}

export function profileOf({ pod }: Pick<Workload, "pod">, { defaultPod, profiles }: Allowance): PodProfile | undefined {
  const name = pod ?? defaultPod;
  return name !== undefined && Object.hasOwn(profiles, name) ? profiles[name] : undefined;
}

/** These keys only place the pod, or are hidden from its commands. Any other key counts as a privilege. */
const HARMLESS: (keyof PodProfile)[] = [
  ...(["cluster", "nodeSelector", "tolerations", "affinity", "topologySpreadConstraints", "schedulerName"] as const),
  ...(["priorityClassName", "runtimeClassName", "dnsPolicy", "dnsConfig", "hostAliases", "hostUsers"] as const),
  ...(["imagePullSecrets", "imagePullPolicy"] as const),
];

export function hasPrivileges({ user, volumes = [], ...keys }: PodProfile = {}): boolean {
  return (
    user === 0 ||
    volumes.some((volume) => !("emptyDir" in volume)) ||
    Object.entries(keys).some(([key, value]) => value && !HARMLESS.some((harmless) => harmless === key))
  );
}

/** A run, and the builds that its throwaway cluster needs. */
export const withBuilds = (run: Workload): Workload[] => [run, ...(run.cluster?.deploys?.builds ?? [])];

/** Whether the run, or what it builds and deploys, takes Secrets, privileges or a private repository. */
export const isPrivileged = (run: Workload, allowance: Allowance): boolean =>
  withBuilds(run).some(
    (each) =>
      each.secrets.length + each.capabilities.length + (each.cluster?.deploys?.staging.secrets?.length ?? 0) > 0 ||
      hasPrivileges(profileOf(each, allowance)) ||
      each.repos?.some(({ repo }) => matchesName(allowance.repos, repo)),
  );
