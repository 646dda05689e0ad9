// The grants file: a profile for each distinct pod, and for each repository only what its own jobs had in Prow.
import type { PodProfile } from "../../../config/pod-profiles.ts";
import { unique } from "../../../lib/collections.ts";
import { amountOf } from "../../../manifests/manifest.ts";
import { ORDINARY, secretGrant } from "../../../policy/runs/grants.ts";
import { compact, freeName, type Keys, slug } from "./compact.ts";
import type { Imported } from "./job.ts";

function describe({ cluster, privileged, serviceAccountName, nodeSelector = {}, volumes = [] }: PodProfile): string {
  const traits = [privileged && "privileged", serviceAccountName, Object.values(nodeSelector)[0], cluster].filter(
    Boolean,
  );
  return slug(slug(traits.join("-")).slice(0, 56)) || (volumes.length > 0 ? "volumes" : "plain");
}

/** Names each distinct profile. The one that most jobs use gets the plainest name. */
export function nameProfiles(all: PodProfile[]) {
  const counts = new Map<string, number>();
  for (const json of all.map((each) => JSON.stringify(each)))
    if (json !== "{}") counts.set(json, (counts.get(json) ?? 0) + 1);
  const pods = new Map<string, PodProfile>();
  const names = new Map<string, string>();
  for (const [json] of [...counts].sort(([, a], [, b]) => b - a)) {
    const name = freeName(describe(JSON.parse(json)), (each) => pods.has(each));
    pods.set(name, JSON.parse(json));
    names.set(json, name);
  }
  return {
    pods: Object.fromEntries([...pods].sort(([a], [b]) => a.localeCompare(b))),
    nameOf: (profile: PodProfile) => names.get(JSON.stringify(profile)),
  };
}

type Granted = Imported & { pod: string | undefined; isPresubmit: boolean };

const confidential = (jobs: Granted[]) => ({
  pods: unique(jobs.flatMap(({ pod }) => pod ?? [])).sort(),
  secrets: unique(
    jobs.flatMap(({ parsed, profile }) => parsed.secrets.map(({ name }) => secretGrant(name, profile.cluster))),
  ).sort(),
  repos: unique(jobs.flatMap(({ privateRepos }) => privateRepos)).sort(),
});

/** What only postsubmits and periodics had stays out of pull requests' reach. */
export function grantOf(jobs: Granted[]): Keys {
  const [open, all] = [confidential(jobs.filter(({ isPresubmit }) => isPresubmit)), confidential(jobs)];
  const rest = (key: keyof typeof all) => all[key].filter((name) => !open[key].includes(name));
  const devices = jobs
    .flatMap(({ parsed: { resources } }) => Object.entries({ ...resources?.requests, ...resources?.limits }))
    .filter(([name]) => !ORDINARY.includes(name))
    .sort(([, a], [, b]) => (amountOf(a) ?? 0) - (amountOf(b) ?? 0));
  return compact({
    ...open,
    capabilities: unique(jobs.flatMap(({ parsed }) => parsed.capabilities)).sort(),
    resources: Object.fromEntries(devices),
    afterMerge: { pods: rest("pods"), secrets: rest("secrets"), repos: rest("repos") },
  });
}
