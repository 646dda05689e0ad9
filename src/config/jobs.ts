import { z } from "zod";
import { quoted } from "../lib/text/words.ts";
import {
  alsoWritten,
  clusterChoice,
  duration,
  entryName,
  imageName,
  intFrom,
  listOf,
  mountPath,
  named,
  objectName,
  oneOf,
  pattern,
  REQUIRED,
  repositoryPath,
  scalarText,
  section,
  text,
  variables,
} from "./fields.ts";
import { checkoutFaults, checkoutKeys } from "./job-checkouts.ts";
import { namesCommit } from "./placeholders.ts";
import type { StagingConfig } from "./staging.ts";
import { triggerFaults, triggerKeys } from "./triggers.ts";

const TRIGGERS = ["pull-request", "manual", "staging", "staged", "queue", "push", "tag", "schedule"] as const;
export type Trigger = (typeof TRIGGERS)[number];

const MAX_JOBS = 2000;
export const MAX_NAME_LENGTH = 200;
const MAX_COMBINATIONS = 64;
const MATRIX_PLACEHOLDER = /\{\{\s*matrix\.([\w-]*)\s*\}\}/g;

const QUANTITY = "must be a quantity such as `500m` or `2Gi`";
/** Stricter than a grant's quantity: a repository may not use exponents, which are unbounded. */
const quantity = z
  .union([z.string(), z.number()], QUANTITY)
  .transform(String)
  .refine((value) => /^\d+(\.\d+)?([mkMGTPE]|[KMGTPE]i)?$/.test(value), QUANTITY);
const quantities = z.record(text, quantity).optional();

/** A bare name is mounted at `/secrets/NAME`. */
const secret = alsoWritten(
  objectName,
  z.preprocess(
    (value) => (typeof value === "string" ? { name: value, mountPath: `/secrets/${value}` } : value),
    section({
      name: objectName.describe("A Secret in the jobs' namespace"),
      env: variables.optional().describe("From a variable to the Secret's key that fills it"),
      mountPath: mountPath.optional().describe("Where the Secret is mounted"),
      files: z.record(repositoryPath, text).optional().describe("From a file's name to its key. Unset, every key"),
      subPath: repositoryPath.optional().describe("Mounts only this file, as `mountPath`"),
      mode: z
        .string('must be in quotes, such as `"0400"`')
        .regex(/^0?[0-7]{3}$/, 'must be an octal mode such as `"0400"`')
        .optional()
        .describe('The files\' mode, such as `"0400"`'),
    }).refine((use) => use.env || use.mountPath, "must have `env` or `mountPath`"),
  ),
);

const run = listOf(text)
  .refine((commands) => commands.length > 0, "must have at least one command")
  .describe("Commands, run in order in one `sh -e`");

const concurrency = alsoWritten(
  intFrom(1),
  z.preprocess(
    (value) => (typeof value === "number" ? { max: value } : value),
    section({
      max: intFrom(1).describe("The most that run at once"),
      group: text
        .optional()
        .describe("The repository's jobs with this group are counted together. Unset, the job's name"),
    }),
  ),
);

const runnable = {
  image: imageName.describe("The image to run in. It needs only `sh`"),
  dir: repositoryPath.default(".").describe("The folder to run in"),
  run,
  env: variables.default({}).describe("Environment variables"),
  resources: section({
    requests: quantities.describe("What the pod reserves, such as `cpu: 500m`"),
    limits: quantities.describe("The most that it may use, such as `memory: 2Gi`"),
  })
    .optional()
    .describe("As in Kubernetes, within what the server grants"),
  secrets: listOf(secret)
    .default([])
    .describe("[Granted](../operating/server.md#grants) Secrets. A bare name is mounted at `/secrets/NAME`"),
  capabilities: listOf(text.regex(/^[A-Z_]+$/, "must be a capability such as `SYS_ADMIN`"))
    .default([])
    .describe("Granted Linux capabilities to add"),
  caches: z.record(objectName, mountPath).default({}).describe("From a granted cache's name to where it is mounted"),
  pod: text.optional().describe("A granted [pod profile](job-pods.md#profiles). Unset, the server's default"),
};

export const codegenSchema = named(
  section({ ...runnable, timeout: duration.prefault("30m").describe("How long it may run") }),
);

const job = section({
  use: listOf(text).optional().describe("[Fragments](jobs.md#sharing-keys) whose keys it takes. Later ones win"),
  name: entryName(MAX_NAME_LENGTH)
    .optional()
    .describe("Its name for `/test` and `$JOB_NAME`, which jobs for different branches can share. Unset, its key"),
  check: text
    .regex(
      /^(?!slipway\/)\S(.{0,240}\S)?$/i,
      "must be one line of up to 242 characters that doesn't start with `slipway/`",
    )
    .optional()
    .describe("Its check's name, in which `{{name}}` is the job's. Unset, `slipway/job/` and its key"),
  ...runnable,
  run: run.optional().describe("Commands, run in order in one `sh -e`. Required, unless there is a `command`"),
  command: z
    .array(scalarText)
    .min(1, "must name a program")
    .optional()
    .describe("In place of `run`: a program and its arguments, each passed as it is"),
  ...checkoutKeys,
  concurrency: concurrency
    .optional()
    .describe("The most runs of it at once, over all pull requests and branches. The others wait"),
  timeout: duration.prefault("2h").describe("How long it may run"),
  on: listOf(oneOf(TRIGGERS))
    .default(["pull-request"])
    .describe(
      "When it runs: any of `pull-request`, `manual`, `staging`, `staged`, `queue`, `push`, `tag` and `schedule`",
    ),
  ...triggerKeys,
  cluster: oneOf(["empty", "deployed", "upgraded"])
    .optional()
    .describe("Gives it [a throwaway cluster](clusters.md#jobs) as `KUBECONFIG`: `empty`, `deployed` or `upgraded`"),
  ...clusterChoice,
  paths: listOf(pattern)
    .optional()
    .describe(
      'Patterns that some changed file must match. Unset, any change. `["!docs/**"]` skips a change to docs alone',
    ),
  branches: listOf(pattern)
    .default(["*"])
    .describe("Patterns for the base branch, or the pushed one. For a schedule, `*` is the default branch alone"),
  skipBranches: listOf(pattern).default([]).describe("Patterns for branches on which it doesn't run"),
  optional: z.boolean().default(false).describe("Its failure doesn't block the merge"),
  needs: listOf(text).default([]).describe("Jobs that must pass first. They run whatever their own triggers and paths"),
  matrix: named(listOf(scalarText).refine((values) => values.length > 0, "must have at least one value"))
    .default({})
    .describe(
      "From a key to its values: one job for each combination, up to 64, named like `unit-1.24`. A value is `{{matrix.KEY}}` in `image`, `dir`, `run`, `command`, `env`, `check` and `kubernetes`, and `$MATRIX_KEY`",
    ),
});

export type JobConfig = z.infer<typeof job>;
export type Runnable = z.infer<typeof codegenSchema>[string];

/** Each combination of a job's matrix, under a name of its own: `unit-1.25-arm64`. */
export function expandMatrix(
  name: string,
  { matrix, ...job }: JobConfig,
): { name: string; job: Omit<JobConfig, "matrix"> }[] {
  const combinations = Object.entries(matrix).reduce<[string, string][][]>(
    (sofar, [key, values]) =>
      sofar.flatMap((combination) => values.map((value): [string, string][] => [...combination, [key, value]])),
    [[]],
  );
  return combinations.map((combination) => {
    const values = new Map(combination);
    const fill = (template: string) =>
      template.replace(MATRIX_PLACEHOLDER, (whole, key: string) => values.get(key) ?? whole);
    const env = [
      ...combination.map(([key, value]) => [`MATRIX_${key.toUpperCase().replace(/\W/g, "_")}`, value]),
      ...Object.entries(job.env).map(([variable, value]) => [variable, fill(value)]),
    ];
    const suffix = [...values.values()].map((value) => `-${value.replace(/[^\w.-]+/g, "-")}`).join("");
    const ownName = (job.name ?? name) + suffix;
    return {
      name: name + suffix,
      job: {
        ...{ ...job, name: ownName, image: fill(job.image), dir: fill(job.dir), env: Object.fromEntries(env) },
        ...{ run: job.run?.map(fill), command: job.command?.map(fill) },
        check: job.check && fill(job.check).replace(/\{\{\s*name\s*\}\}/g, ownName),
        kubernetes: job.kubernetes && fill(job.kubernetes),
      },
    };
  });
}

function faultsOf(jobs: Record<string, JobConfig>): { path: string[]; message: string }[] {
  const byName = new Map(Object.entries(jobs));
  if (byName.size > MAX_JOBS) return [{ path: [], message: `has more than ${MAX_JOBS} jobs` }];
  const taken = new Set(["all"]);
  const checks = new Set<string>();
  const leadsTo = (target: string, from: string, seen: Set<string>): boolean =>
    !seen.has(from) &&
    seen.add(from) &&
    (byName.get(from)?.needs ?? []).some((next) => next === target || leadsTo(target, next, seen));

  return [...byName].flatMap(([name, each]) => {
    const faults: { path: string[]; message: string }[] = triggerFaults(name, each);
    if (!each.run && !each.command) faults.push({ path: [name, "run"], message: REQUIRED });
    if (each.run && each.command) faults.push({ path: [name, "command"], message: "can't go with `run`" });
    for (const { key, message } of checkoutFaults(each)) faults.push({ path: [name, key], message });
    for (const needed of each.needs.filter((other) => !byName.has(other))) {
      faults.push({ path: [name, "needs"], message: `names ${quoted(needed)}, which is not a job` });
    }
    if (leadsTo(name, name, new Set())) faults.push({ path: [name, "needs"], message: "goes round in a circle" });
    if (each.on.includes("staged") && each.on.some((other) => other !== "staged" && other !== "manual"))
      faults.push({ path: [name, "on"], message: "has `staged` beside a trigger that comes with no environment" });
    if (each.on.includes("staged") && each.cluster)
      faults.push({
        path: [name, "cluster"],
        message: "can't go with `on: staged`, which tests the staging environment",
      });
    for (const key of each.cluster ? [] : (["clusterTemplate", "kubernetes"] as const))
      if (each[key]) faults.push({ path: [name, key], message: "needs `cluster` beside it" });
    const templates = JSON.stringify([
      each.image,
      each.dir,
      each.run,
      each.command,
      each.env,
      each.check,
      each.kubernetes,
    ]);
    for (const [, key = ""] of templates.matchAll(MATRIX_PLACEHOLDER)) {
      if (!Object.hasOwn(each.matrix, key))
        faults.push({ path: [name], message: `uses ${quoted(`{{matrix.${key}}}`)}, which its matrix lacks` });
    }
    if (Object.values(each.matrix).reduce((count, values) => count * values.length, 1) > MAX_COMBINATIONS) {
      return [...faults, { path: [name, "matrix"], message: `has more than ${MAX_COMBINATIONS} combinations` }];
    }
    for (const expanded of expandMatrix(name, each)) {
      if (taken.has(expanded.name))
        faults.push({ path: [name], message: `makes a job named ${quoted(expanded.name)}, and that name is taken` });
      taken.add(expanded.name);
      const { check } = expanded.job;
      const claim = JSON.stringify([check, each.branches, each.skipBranches]);
      if (check && checks.has(claim))
        faults.push({ path: [name, "check"], message: `gives ${quoted(check)} to a second job on the same branches` });
      checks.add(claim);
    }
    return faults;
  });
}

export const jobsSchema = named(job, MAX_NAME_LENGTH).superRefine(
  (jobs, context) => {
    for (const fault of faultsOf(jobs)) context.addIssue({ code: "custom", ...fault });
  },
  { when: ({ issues }) => issues.length === 0 },
);

/** A name without placeholders may be somebody else's image. */
function tellsCommitsApart(images: string[]): boolean {
  return images.every((image) => namesCommit(image) || (!image.includes("{{") && images.some(namesCommit)));
}

/** A job that tests a deployment needs `staging`, and a deployment can't wait for such a job. */
export function deploymentFaults(jobs: Record<string, JobConfig>, staging: StagingConfig | undefined) {
  const builds = new Set([
    ...(staging?.needs ?? []),
    staging?.artifacts,
    ...Object.keys(jobs).filter((name) => jobs[name]?.on.includes("staging")),
  ]);
  for (const name of builds) for (const needed of jobs[name ?? ""]?.needs ?? []) builds.add(needed);
  return Object.entries(jobs).flatMap(([name, { on, cluster = "empty" }]) => {
    const isStaged = on.includes("staged");
    if (!isStaged && cluster === "empty") return [];
    const path = ["jobs", name, isStaged ? "on" : "cluster"];
    if (!staging) return { path, message: "needs a `staging` section, which says what to deploy" };
    if (cluster === "upgraded" && !tellsCommitsApart(Object.values(staging.images)))
      return { path, message: "needs `{{sha}}` in the tags of `staging.images`, or both versions would run one image" };
    return isStaged && builds.has(name) ? { path, message: "has `staged`, but the deployment waits for this job" } : [];
  });
}
