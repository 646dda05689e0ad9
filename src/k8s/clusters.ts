// The clusters that staging and jobs may use, by the names that grants give them.

import type { PodProfile } from "../config/pod-profiles.ts";
import type { Settings } from "../config/settings.ts";
import { MAIN_CLUSTER } from "../config/staging-grant.ts";
import { unique } from "../lib/collections.ts";
import { messageOf, ProblemError } from "../lib/problem.ts";
import { listed, quoted } from "../lib/text/words.ts";
import { KubeConfig } from "./client.ts";
import { type Cluster, connectCluster } from "./cluster.ts";

export type Clusters = ReadonlyMap<string, Cluster>;

export function openClusters({ instance, hasCluster, kubeconfig, staging, grants, podProfiles }: Settings): Clusters {
  const clusters = new Map<string, Cluster>();
  const file = staging.kubeconfig;
  if (file) {
    explained("SLIPWAY_STAGING_KUBECONFIG", `a context for each cluster, none named \`${MAIN_CLUSTER}\``, () => {
      const config = new KubeConfig();
      config.loadFromFile(file);
      for (const { name } of config.getContexts()) {
        if (name === MAIN_CLUSTER) throw new Error("that name is taken");
        clusters.set(name, connectCluster(instance, file, name));
      }
    });
  }
  if (hasCluster) {
    explained("KUBECONFIG", "a current context", () =>
      clusters.set(MAIN_CLUSTER, connectCluster(instance, kubeconfig)),
    );
  }

  const named = Object.values(grants).flatMap(({ staging }) => [staging?.cluster ?? [], staging?.pool ?? []].flat());
  named.push(...Object.values(podProfiles).flatMap(({ cluster }) => cluster ?? []));
  const unknown = new Set(named.filter((name) => name !== MAIN_CLUSTER && !clusters.has(name)));
  if (unknown.size === 0) return clusters;
  throw new ProblemError({
    cause: `SLIPWAY_GRANTS_FILE names ${listed([...unknown].map(quoted))}, but there is no such cluster.`,
    remedy: `Use \`${MAIN_CLUSTER}\`, or a context of SLIPWAY_STAGING_KUBECONFIG.`,
  });
}

function explained(setting: string, needs: string, open: () => void): void {
  try {
    open();
  } catch (error) {
    // The rest of a YAML error quotes the file, which holds credentials.
    const [reason] = messageOf(error).split("\n");
    throw new ProblemError({
      cause: `${setting} can't be used: ${reason}.`,
      remedy: `Set it to a kubeconfig with ${needs}.`,
    });
  }
}

/** The jobs' own cluster, and the others that these profiles send jobs to. */
export const clustersOfJobs = (clusters: Clusters, profiles: PodProfile[]): Cluster[] =>
  unique([MAIN_CLUSTER, ...profiles.flatMap(({ cluster }) => cluster ?? [])]).flatMap(
    (name) => clusters.get(name) ?? [],
  );
