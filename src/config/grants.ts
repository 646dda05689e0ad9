// What the server's owner allows each repository. A repository has no say in it.
import { readFileSync } from "node:fs";
import { z } from "zod";
import { messageOf, type Problem, ProblemError } from "../lib/problem.ts";
import { quoted } from "../lib/text/words.ts";
import { templatesSchema } from "./cluster-templates.ts";
import {
  clusterName,
  intFrom,
  listOf,
  named,
  objectName,
  oneOf,
  quantities,
  quantity,
  section,
  text,
} from "./fields.ts";
import { podProfile } from "./pod-profiles.ts";
import { wording } from "./validate.ts";
import { readYamlFile } from "./yaml-file.ts";

const RESOURCE = /^(cpu|memory|ephemeral-storage|hugepages-\w+|[a-z0-9.-]+\/[\w.-]+)$/;

const staging = section({
  /** Such as `ClusterRole`, or `ClusterIssuer.cert-manager.io` for a kind that isn't Kubernetes' own. */
  clusterKinds: listOf(
    z.string().regex(/^[A-Z]\w*(\.[a-z0-9.-]+)?$/, "must be a kind, such as `ClusterRole` or `Tenant.example.org`"),
  ).optional(),
  clusterWide: z.boolean().optional(),
  podSecurity: oneOf(["restricted", "baseline", "privileged"]).optional(),
  /** A ResourceQuota's `hard`. */
  quota: quantities.optional(),
  /** For containers that set no resources, which a quota would refuse. */
  defaultResources: section({ requests: quantities.default({}), limits: quantities.default({}) }).optional(),
  /** A NetworkPolicy's `spec`, in place of the default. */
  networkPolicy: z.record(z.string(), z.unknown()).optional(),
  /** Keeps the manifests' NetworkPolicies and rights to write them, though they can open what the default closes. */
  ownNetworkPolicies: z.boolean().optional(),
  maxEnvironments: intFrom(0).optional(),
  cluster: clusterName.optional(),
  pool: listOf(clusterName).optional(),
  /** Prefixes of the images that the server's registry credentials may be used for. */
  registries: listOf(z.string().regex(/^\S+$/, "must be a registry, or the start of an image's name")).optional(),
  /** Prefixes of the repositories, besides `registries`, that a chart's dependencies may be fetched from. */
  chartRepositories: listOf(z.string().regex(/^\S+$/, "must be the start of a chart repository's address")).optional(),
});

const pattern = z.string().regex(/^(\*|[\w*-]+\/[\w.*-]+)$/, "must be `owner/repo`, where `*` is any text");

const secretName = z
  .string()
  .refine(
    (given) => objectName.safeParse(given.slice(given.lastIndexOf("/") + 1)).success,
    "must be a Kubernetes name, after `CLUSTER/` for a Secret on another cluster",
  );

/** What a job may be given that others mustn't have. */
const confidential = {
  secrets: listOf(secretName).default([]),
  pods: listOf(text).default([]),
  /** Private repositories that its jobs may check out. */
  repos: listOf(pattern).default([]),
};

const grant = section({
  ...confidential,
  /** Only for runs on a push, a tag or a schedule, which test no pull request's code. */
  afterMerge: section(confidential).optional(),
  defaultPod: text.optional(),
  capabilities: listOf(
    z.string().regex(/^(?!CAP_|ALL$)[A-Z_]+$/, "must be one capability without `CAP_`, such as `SYS_CHROOT`"),
  ).default([]),
  /** From a cache's name to its PersistentVolumeClaim. */
  caches: named(objectName).default({}),
  maxPods: z.int().min(1, "must be at least 1").optional(),
  /** The most that one job may ask for. */
  resources: z
    .record(z.string().regex(RESOURCE, "must be `cpu`, `memory`, `ephemeral-storage` or a device's name"), quantity)
    .default({}),
  staging: staging.optional(),
  /** Throwaway clusters: the templates that it may use, the first by default, and how many at once. */
  clusters: section({ templates: listOf(text).default([]), max: intFrom(1).optional() }).optional(),
});

const grantsSchema = section({
  repositories: z.record(pattern, grant).default({}),
  pods: named(podProfile).default({}),
  clusterTemplates: templatesSchema.default({}),
  maxClusters: intFrom(1).default(10),
}).superRefine(
  ({ repositories, pods: profiles, clusterTemplates }, context) => {
    for (const [name, { clusters, pods, afterMerge, defaultPod }] of Object.entries(repositories)) {
      for (const [key, names] of Object.entries({ pods, afterMerge: afterMerge?.pods, defaultPod }))
        for (const unknown of [names ?? []].flat().filter((each) => !Object.hasOwn(profiles, each))) {
          const message = `names ${quoted(unknown)}, which the file's \`pods\` lack`;
          context.addIssue({ code: "custom", path: ["repositories", name, key], message });
        }
      for (const unknown of clusters?.templates.filter((each) => !Object.hasOwn(clusterTemplates, each)) ?? []) {
        const message = `names ${quoted(unknown)}, which \`clusterTemplates\` lacks`;
        context.addIssue({ code: "custom", path: ["repositories", name, "clusters", "templates"], message });
      }
    }
  },
  { when: ({ issues }) => issues.length === 0 },
);

export type GrantsFile = z.infer<typeof grantsSchema>;

export type RepoGrant = z.infer<typeof grant>;
export type GivenStagingGrant = z.infer<typeof staging>;
/** By repository pattern, in the file's order. */
export type Grants = Record<string, RepoGrant>;

export function parseGrants(name: string, bytes: Buffer): GrantsFile {
  const file = readYamlFile(name, bytes);
  const { data, error } = grantsSchema.safeParse(file.value ?? {}, { error: wording });
  if (data) return data;
  throw new ProblemError(
    ...error.issues.map(({ path, message }) => ({
      cause: `${quoted(name)} line ${file.locate(path).line}: ${path.length > 0 ? quoted(path.join(".")) : "The file"} ${message}.`,
      remedy: "Correct that line.",
    })),
  );
}

export function readGrants(path: string | undefined): { grants: GrantsFile; problems: Problem[] } {
  const none = grantsSchema.parse({});
  try {
    return { grants: path ? parseGrants(path, readFileSync(path)) : none, problems: [] };
  } catch (error) {
    if (error instanceof ProblemError) return { grants: none, problems: error.problems };
    const cause = `SLIPWAY_GRANTS_FILE can't be read: ${messageOf(error)}.`;
    return { grants: none, problems: [{ cause, remedy: "Set it to the path of a YAML file of grants." }] };
  }
}
