// Checks what a run asks for against what the server's owner has granted its repository.
import type { RepoGrant } from "../../config/grants.ts";
import type { Settings } from "../../config/settings.ts";
import { MAIN_CLUSTER } from "../../config/staging-grant.ts";
import type { Problem } from "../../lib/problem.ts";
import type { RepoRef } from "../../lib/pull-ref.ts";
import { matchesName } from "../../lib/text/patterns.ts";
import { listed, quoted } from "../../lib/text/words.ts";
import { amountOf } from "../../manifests/manifest.ts";
import type { WantedRun } from "./planner.ts";
import { type Allowance, profileOf } from "./pod-profiles.ts";
import type { RunSpec } from "./types.ts";

type Asks = Partial<WantedRun>;
type Privileges = Required<Pick<RunSpec, "secrets" | "capabilities" | "caches" | "resources">> &
  Pick<RunSpec, "profile">;
type Confidential = NonNullable<RepoGrant["afterMerge"]>;

/** Every pod uses these resources. Any other is a device, which has to be granted. */
export const ORDINARY = ["cpu", "memory", "ephemeral-storage"];

const NOTHING: Confidential = { secrets: [], pods: [], repos: [] };

const both = (one = NOTHING, other = NOTHING): Confidential => ({
  secrets: [...one.secrets, ...other.secrets],
  pods: [...one.pods, ...other.pods],
  repos: [...one.repos, ...other.repos],
});

/** All entries that match apply: lists add up, and otherwise a later entry wins. */
export const grantFor = (
  { grants, podProfiles }: Pick<Settings, "grants" | "podProfiles">,
  { owner, repo }: Pick<RepoRef, "owner" | "repo">,
): Allowance =>
  Object.entries(grants)
    .filter(([pattern]) => matchesName([pattern], `${owner}/${repo}`))
    .reduce<Allowance>(
      (sum, [, grant]) => ({
        profiles: podProfiles,
        ...both(sum, grant),
        afterMerge: both(sum.afterMerge, grant.afterMerge),
        defaultPod: grant.defaultPod ?? sum.defaultPod,
        capabilities: [...sum.capabilities, ...grant.capabilities],
        caches: { ...sum.caches, ...grant.caches },
        maxPods: grant.maxPods ?? sum.maxPods,
        resources: { ...sum.resources, ...grant.resources },
      }),
      { ...NOTHING, capabilities: [], caches: {}, resources: {}, profiles: podProfiles },
    );

/** What this run may have. A rehearsal is the pull request's own definition, so it gets no private repository. */
export function confidentialFor({ context, rehearsal }: Asks, grant: Allowance): Confidential {
  const testsPull = !context || context.trigger === "pull-request" || context.trigger === "queue";
  return { ...both(grant, testsPull ? NOTHING : grant.afterMerge), ...(rehearsal && { repos: [] }) };
}

/** Every profile that the repository's runs can have. */
export const grantedProfiles = (grant: Allowance) =>
  [undefined, ...both(grant, grant.afterMerge).pods].flatMap((pod) => profileOf({ pod }, grant) ?? []);

/** Two clusters' Secrets of one name are different Secrets. */
export const secretGrant = (name: string, cluster = MAIN_CLUSTER): string =>
  cluster === MAIN_CLUSTER ? name : `${cluster}/${name}`;

const ELSEWHERE: Problem = {
  cause: "Its pod profile sends it to another cluster, which has no way to a throwaway cluster or to staging.",
  remedy: "Give it a `pod` that runs on the server's main cluster.",
};

/** Why the run may not start, naming all that it lacks. */
export function refusalOf(run: Asks, grant: Allowance, { owner, repo }: RepoRef): Problem | undefined {
  const { secrets = [], capabilities = [], caches = [], pod } = run;
  const granted = confidentialFor(run, grant);
  const lacksPod = pod !== undefined && pod !== grant.defaultPod && !granted.pods.includes(pod);
  const { cluster = MAIN_CLUSTER } = (!lacksPod && profileOf(run, grant)) || {};
  if (cluster !== MAIN_CLUSTER && (run.cluster || run.deployment)) return ELSEWHERE;
  const lacks = [
    ...(lacksPod ? [{ what: `the pod profile ${quoted(pod)}`, line: `pods: [${pod}]` }] : []),
    ...secrets
      .map(({ name }) => secretGrant(name, cluster))
      .filter((name) => !granted.secrets.includes(name))
      .map((name) => ({ what: `the Secret ${quoted(name)}`, line: `secrets: [${name}]` })),
    ...capabilities
      .filter((name) => !grant.capabilities.includes(name))
      .map((name) => ({ what: `the capability ${quoted(name)}`, line: `capabilities: [${name}]` })),
    ...caches
      .filter(({ name }) => !Object.hasOwn(grant.caches, name))
      .map(({ name }) => ({ what: `the cache ${quoted(name)}`, line: `caches: { ${name}: CLAIM }` })),
    ...excesses(run, grant),
  ];
  if (lacks.length === 0) return undefined;
  const lines = listed(lacks.map(({ line }) => quoted(line)));
  return {
    cause: `It asks for ${listed(lacks.map(({ what }) => what))}, which this repository hasn't been granted.`,
    remedy: `Ask for less, or have the server's owner add ${lines} for ${quoted(`${owner}/${repo}`)} to the file that \`SLIPWAY_GRANTS_FILE\` names.`,
  };
}

function excesses({ resources }: Asks, grant: RepoGrant) {
  const asked = [...Object.entries(resources?.requests ?? {}), ...Object.entries(resources?.limits ?? {})];
  const tooMuch = asked.filter(([name, quantity]) => {
    const ceiling = grant.resources[name];
    if (ceiling === undefined) return !ORDINARY.includes(name);
    return (amountOf(quantity) ?? Infinity) > (amountOf(ceiling) ?? 0);
  });
  return [...new Map(tooMuch)].map(([name, quantity]) => ({
    what: `${quoted(quantity)} of ${quoted(name)} (its ceiling is ${quoted(grant.resources[name] ?? "0")})`,
    line: `resources: { ${name}: ${quantity} }`,
  }));
}

/** What the pod of a run that wasn't refused is given. */
export function privilegesOf(run: Asks, grant: Allowance, { repoId }: RepoRef): Privileges {
  const keepsCaches = run.context?.writesCache && !run.rehearsal;
  return {
    secrets: run.rehearsal ? [] : (run.secrets ?? []),
    capabilities: run.capabilities ?? [],
    caches: (run.caches ?? []).map(({ name, path }) => {
      const claim = keepsCaches && grant.caches[name];
      return claim ? { path, claim, subPath: `${repoId}/${name}` } : { path };
    }),
    resources: withinCeilings(run, grant),
    profile: profileOf(run, grant),
  };
}

/** A job that sets no limit would be unlimited, so it gets the ceiling. */
function withinCeilings({ resources }: Asks, grant: RepoGrant): Privileges["resources"] {
  const [requests, limits] = [{ ...resources?.requests }, { ...resources?.limits }];
  for (const name of ORDINARY) {
    const ceiling = grant.resources[name];
    const own = limits[name];
    // As in Kubernetes, a job's own limit is also its request. The ceiling isn't reserved.
    if (own !== undefined) requests[name] ??= own;
    else if (ceiling !== undefined) {
      limits[name] = ceiling;
      if (name === "ephemeral-storage") requests[name] ??= "0";
    }
  }
  return { requests, limits };
}
