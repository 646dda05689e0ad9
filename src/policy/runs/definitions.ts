// What the configuration asks to be run, before anyone has decided whether it runs.

import type { Checkouts } from "../../config/job-checkouts.ts";
import { expandMatrix, type JobConfig, type Runnable, type Trigger } from "../../config/jobs.ts";
import { fillPlaceholders, type Placeholders } from "../../config/placeholders.ts";
import type { Config } from "../../config/schema.ts";
import type { StagingConfig } from "../../config/staging.ts";
import { unique } from "../../lib/collections.ts";
import { matchesRef, pathMatcher } from "../../lib/text/patterns.ts";
import { singleQuoted } from "../../lib/text/words.ts";
import { codegenCheck, headCheck, jobCheck, rehearsalCheck } from "../checks/own-checks.ts";

/** What goes into the pod. A change to any field makes a new run. */
export interface Workload extends Checkouts {
  check: string;
  kind: "codegen" | "job";
  name: string;
  sha: string;
  image: string;
  dir: string;
  commands: string[];
  env: Record<string, string>;
  timeoutSeconds: number;
  collectChanges: boolean;
  resources?: Runnable["resources"];
  secrets: Runnable["secrets"];
  capabilities: string[];
  caches: { name: string; path: string }[];
  /** The name of a pod profile. */
  pod?: string;
  /** The job builds for staging, which renders the head, so it checks out the head instead of the merge. */
  atHead?: true;
  cluster?: JobCluster;
  /** For `on: staged`: the deployment that it tests. */
  deployment?: string;
}

/** A job's throwaway cluster. */
export interface JobCluster extends Pick<JobConfig, "clusterTemplate" | "kubernetes"> {
  /** Absent for an empty cluster. `{{sha}}` is left unfilled, since an upgrade deploys two commits. */
  deploys?: { staging: StagingConfig; namespace: string; builds: RunDefinition[]; isUpgrade: boolean };
}

export interface RunDefinition extends Workload {
  /** The name in the configuration, which a matrix's jobs share. */
  group: string;
  /** That name with the matrix's values. Unlike `name`, it is no other job's. */
  key: string;
  triggers: Trigger[];
  paths?: string[];
  branches: string[];
  skipBranches: string[];
  optional: boolean;
  concurrency?: { group: string; max: number };
  /** Check names. */
  needs: string[];
  /** From the pull request's own configuration, so it decides nothing until an admin accepts it. */
  rehearsal?: true;
  /** The check, run on the merge, that this run repeats on the head. */
  repeats?: string;
}

const workloadOf = (kind: Workload["kind"], name: string, entry: Runnable, placeholders: Placeholders): Workload => ({
  check: kind === "job" ? jobCheck(name) : codegenCheck(name),
  kind,
  name,
  sha: placeholders.sha,
  image: fillPlaceholders(entry.image, placeholders),
  dir: entry.dir,
  commands: entry.run,
  env: fillPlaceholders(entry.env, placeholders),
  timeoutSeconds: entry.timeout,
  collectChanges: kind === "codegen",
  resources: entry.resources,
  secrets: entry.secrets,
  capabilities: entry.capabilities,
  caches: Object.entries(entry.caches).map(([cache, path]) => ({ name: cache, path })),
  pod: entry.pod,
});

type Job = Omit<JobConfig, "matrix">;

const commandsOf = ({ run, command = [] }: Job): string[] => run ?? [command.map(singleQuoted).join(" ")];

/**
 * Each job's check, by its key. No schema can tell which patterns share a branch, so where two jobs there ask for one
 * check, the later gets its usual name instead. Neither can then hide the other's failure.
 */
function checksOf(jobs: { name: string; job: Job }[], branch: string | undefined): Map<string, string> {
  const taken = new Set<string | undefined>();
  return new Map(
    jobs.map(({ name, job }) => {
      const isHere = job.check !== undefined && (branch === undefined || isForBranch(job, branch));
      const check = isHere && taken.has(job.check) ? undefined : job.check;
      if (isHere) taken.add(check);
      return [name, check ?? jobCheck(name)];
    }),
  );
}

/** A job that gates the merge must still test it, so a twin builds the head. The twin runs last, so its image wins. */
function asBuilds(definition: RunDefinition): RunDefinition[] {
  const { check, triggers } = definition;
  if (!triggers.includes("pull-request"))
    return [isForPulls(definition) ? { ...definition, atHead: true } : definition];
  const twin = { check: headCheck(check), repeats: check, needs: [check], optional: true };
  return [definition, { ...definition, ...twin, triggers: ["staging"], atHead: true }];
}

function clusterOf(config: Config, job: Job, placeholders: Placeholders): JobCluster {
  const { staging } = config;
  const choice = {
    clusterTemplate: job.clusterTemplate ?? staging?.clusterTemplate,
    kubernetes: job.kubernetes ?? staging?.kubernetes,
  };
  if (job.cluster === "empty" || !staging) return choice;
  const namespace = placeholders.namespace || "slipway-operator";
  const unfilled = { ...placeholders, namespace, sha: "{{sha}}" };
  const names = buildNames(config);
  const jobs = Object.entries(config.jobs).filter(([name, { cluster }]) => names.includes(name) && !cluster);
  const builds = runDefinitions({ ...config, codegen: {}, jobs: Object.fromEntries(jobs) }, unfilled).filter(
    (each) => isForPulls(each) && !each.repeats,
  );
  const deploys = {
    staging: fillPlaceholders(staging, unfilled),
    namespace,
    builds,
    isUpgrade: job.cluster === "upgraded",
  };
  return { ...choice, deploys };
}

/** Of every branch. Those that apply to `branch`, or without it all, each have a check of their own. */
export function runDefinitions(config: Config, placeholders: Placeholders, branch?: string): RunDefinition[] {
  const { codegen, jobs, staging } = config;
  const builds = buildNames(config);
  const images = imageVariables(fillPlaceholders(staging?.images ?? {}, placeholders));
  const feedsStaging = ({ group, triggers }: RunDefinition) =>
    triggers.includes("staging") || group === staging?.artifacts || (builds.includes(group) && "IMG" in images);
  const runnable = (group: string, job: Job): Runnable => ({
    ...job,
    run: commandsOf(job),
    env: builds.includes(group) ? { ...images, ...job.env } : job.env,
  });
  const expanded = Object.entries(jobs).flatMap(([group, job]) =>
    expandMatrix(group, job).map((each) => ({ group, ...each })),
  );
  const checks = checksOf(expanded, branch);
  const checksIn = (groups: string[]) =>
    groups.length > 0 ? expanded.flatMap(({ group, name }) => (groups.includes(group) && checks.get(name)) || []) : [];
  return [
    ...Object.entries(codegen).map(
      ([name, entry]): RunDefinition => ({
        ...workloadOf("codegen", name, entry, placeholders),
        key: name,
        ...{ group: name, triggers: ["pull-request"], branches: ["*"], skipBranches: [], optional: false, needs: [] },
      }),
    ),
    ...expanded
      .map(
        ({ group, name, job }): RunDefinition => ({
          ...workloadOf("job", job.name ?? name, runnable(group, job), placeholders),
          ...{ check: checks.get(name) ?? jobCheck(name), repos: job.repos, gopath: job.gopath, workdir: job.workdir },
          concurrency: job.concurrency && { group: jobs[group]?.name ?? group, ...job.concurrency },
          ...(job.cluster && { cluster: clusterOf(config, job, placeholders) }),
          ...(job.on.includes("staged") && { atHead: true }),
          group,
          key: name,
          triggers: job.on,
          paths: job.paths,
          branches: job.branches,
          skipBranches: job.skipBranches,
          optional: job.optional,
          needs: checksIn(job.needs),
        }),
      )
      .flatMap((definition) => (feedsStaging(definition) ? asBuilds(definition) : definition)),
  ];
}

export const isForBranch = (
  { branches, skipBranches }: Pick<Job, "branches" | "skipBranches">,
  branch: string,
): boolean => matchesRef(branches, branch) && !matchesRef(skipBranches, branch);

/** Jobs that are only for pushes, tags, schedules or the queue may hold Secrets that no pull request is meant to see. */
export const isForPulls = ({ triggers }: RunDefinition): boolean =>
  triggers.some((each) => !["queue", "push", "tag", "schedule"].includes(each));

export const isStaged = ({ triggers }: RunDefinition): boolean => triggers.includes("staged");

export const appliesTo = (definition: RunDefinition, branch: string, changedFiles: readonly string[]): boolean =>
  isForBranch(definition, branch) && (!definition.paths || changedFiles.some(pathMatcher(definition.paths)));

const withoutSecrets = ({ deploys, ...choice }: JobCluster): JobCluster => ({
  ...choice,
  deploys: deploys && {
    ...deploys,
    staging: { ...deploys.staging, secrets: [] },
    builds: deploys.builds.map(asRehearsal),
  },
});

export const asRehearsal = (definition: RunDefinition): RunDefinition => ({
  ...definition,
  check: rehearsalCheck(definition.check),
  needs: definition.needs.map(rehearsalCheck),
  ...(definition.repeats && { repeats: rehearsalCheck(definition.repeats) }),
  ...(definition.cluster && { cluster: withoutSecrets(definition.cluster) }),
  secrets: [],
  rehearsal: true,
});

/** Whether a name that somebody typed means this run: its own, its matrix's, or its check's. */
export const answersTo = ({ name, group, check, rehearsal, repeats }: RunDefinition, typed: string): boolean =>
  [...(rehearsal || repeats ? [] : [name, group]), check, check.replace("slipway/", "")].some(
    (each) => each.toLowerCase() === typed.toLowerCase(),
  );

/** What to type after `/test` for exactly this run. */
export const typedName = ({ kind, name, check, rehearsal, repeats }: RunDefinition): string =>
  kind === "job" && !rehearsal && !repeats ? name : check.replace("slipway/", "");

/** Names of jobs, or of other CI's checks. */
export const buildNames = ({ jobs, staging }: Config): string[] =>
  unique([
    ...Object.keys(jobs).filter((name) => jobs[name]?.on.includes("staging")),
    ...(staging?.needs ?? []),
    ...(staging?.artifacts ? [staging.artifacts] : []),
  ]);

/** As kubebuilder's Makefiles name them: `IMG` and its parts for the first image, and `IMG_<NAME>` for each. */
function imageVariables(images: Record<string, string>): Record<string, string> {
  const [first] = Object.values(images);
  if (first === undefined) return {};
  const [, repository = first, tag = "latest"] = /^(.*?)(?::([^:/@]+))?(?:@.*)?$/.exec(first) ?? [];
  const each = Object.entries(images).map(([name, image]) => [
    `IMG_${name.replace(/.*\//, "").toUpperCase().replace(/\W/g, "_")}`,
    image,
  ]);
  return { ...Object.fromEntries(each), IMG: first, IMG_REPOSITORY: repository, IMG_TAG: tag };
}
