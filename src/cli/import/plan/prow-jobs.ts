// Prow's job files, as far as the importer reads them. As in Prow, a key without a value counts as absent.
import { z } from "zod";
import { isExpression } from "../../../lib/text/patterns.ts";

/** Go's YAML library reads a number or a boolean as text where it wants text. */
export const word = z
  .union([z.string(), z.number(), z.boolean()], {
    error: ({ input }) => (input === undefined ? "is required" : "must be text"),
  })
  .transform(String);
export const words = z.array(word).default([]);
export const flag = z.boolean().optional();
export const expression = word.refine(isExpression, "must be an RE2 expression");
export const anyMapping = z.record(z.string(), z.unknown());

const SECONDS: Record<string, number> = { ns: 1e-9, us: 1e-6, ms: 1e-3, s: 1, m: 60, h: 3600 };

/** Go's duration, such as `1.5h`, in seconds. */
export const goDuration = z
  .string()
  .regex(/^(\d+(\.\d+)?(ns|us|ms|s|m|h))+$/, "must be a duration such as `1h30m`")
  .transform((text) =>
    [...text.matchAll(/([\d.]+)(\D+)/g)].reduce(
      (sum, [, count, unit = ""]) => sum + Number(count) * (SECONDS[unit] ?? 0),
      0,
    ),
  );

const variable = z.object({
  name: word,
  value: word.default(""),
  valueFrom: z.looseObject({ secretKeyRef: z.object({ name: word, key: word, optional: flag }).optional() }).optional(),
});

const volume = z.looseObject({
  name: word,
  secret: z
    .object({
      secretName: word,
      defaultMode: z.int().optional(),
      optional: flag,
      items: z.array(z.object({ key: word, path: word, mode: z.int().optional() })).optional(),
    })
    .optional(),
});

const mount = z.looseObject({ name: word, mountPath: word, readOnly: flag, subPath: word.optional() });

const quantities = z.record(z.string(), word).optional();

const container = z.looseObject({
  image: word.optional(),
  command: words,
  args: words,
  workingDir: word.optional(),
  imagePullPolicy: word.optional(),
  env: z.array(variable).default([]),
  volumeMounts: z.array(mount).default([]),
  resources: z.object({ requests: quantities, limits: quantities }).default({}),
  securityContext: z
    .looseObject({ capabilities: z.object({ add: words, drop: words }).optional(), privileged: flag })
    .default({}),
});

const tolerations = z.array(anyMapping).default([]);

const podSpec = z.looseObject({
  containers: z.array(container).min(1, "must have a container"),
  volumes: z.array(volume).default([]),
  tolerations,
  nodeSelector: z.record(z.string(), word).optional(),
  securityContext: anyMapping.optional(),
  imagePullSecrets: z.array(z.object({ name: word })).default([]),
});

const preset = z.object({
  labels: z.record(z.string(), word).default({}),
  env: z.array(variable).default([]),
  volumes: z.array(volume).default([]),
  volumeMounts: z.array(mount).default([]),
  tolerations,
});

export const decoration = z.looseObject({
  // A bare number is in nanoseconds.
  timeout: z
    .union([goDuration, z.number().transform((count) => count / 1e9)], "must be a duration such as `2h`")
    .optional(),
  skip_cloning: flag,
  gcs_credentials_secret: word.optional(),
  s3_credentials_secret: word.optional(),
  default_service_account_name: word.optional(),
  default_memory_request: word.optional(),
  set_limit_equals_memory_request: flag,
  run_as_user: z.int().optional(),
  run_as_group: z.int().optional(),
  fs_group: z.int().optional(),
  scheduling_options: z.object({ affinity: anyMapping.optional(), tolerations }).optional(),
});

const extraRef = z.object({
  org: word,
  repo: word,
  base_ref: word.optional(),
  base_sha: word.optional(),
  path_alias: word.optional(),
  clone_uri: word.optional(),
  workdir: flag,
  auxiliary: flag,
  pulls: z.array(z.unknown()).default([]),
});

export const jobKeys = {
  name: word,
  agent: word.default("kubernetes"),
  cluster: word.default("default"),
  labels: z.record(z.string(), word).default({}),
  annotations: z.record(z.string(), word).default({}),
  spec: podSpec.optional(),
  decorate: flag,
  decoration_config: decoration.optional(),
  path_alias: word.optional(),
  clone_uri: word.optional(),
  extra_refs: z.array(extraRef).default([]),
  max_concurrency: z.int().min(0, "must be 0 or more").default(0),
  job_queue_name: word.optional(),
  context: word.optional(),
  skip_report: flag,
  optional: flag,
  always_run: flag,
  run_before_merge: flag,
  run_if_changed: expression.optional(),
  skip_if_only_changed: expression.optional(),
  branches: z.array(expression).default([]),
  skip_branches: z.array(expression).default([]),
  cron: word.optional(),
  interval: goDuration.optional(),
  minimum_interval: goDuration.optional(),
};

const job = z.looseObject(jobKeys);
const byRepository = z.record(z.string(), z.array(job)).default({});

export const jobFile = z.object({
  presets: z.array(preset).default([]),
  presubmits: byRepository,
  postsubmits: byRepository,
  periodics: z.array(job).default([]),
});

export type JobFile = z.infer<typeof jobFile>;
export type ProwJob = z.infer<typeof job>;
export type Preset = z.infer<typeof preset>;
export type PodSpec = z.infer<typeof podSpec>;
export type Decoration = z.infer<typeof decoration>;
export type JobType = "presubmit" | "postsubmit" | "periodic";

/** Why a job can't be imported. It ends that job's import, and no other's. */
export class LeftOut extends Error {}
