// Prow's `config.yaml` and `plugins.yaml`, as far as the importer reads them.
import { z } from "zod";
import { sameName } from "../../../lib/text/patterns.ts";
import { anyMapping, decoration, expression, flag, goDuration, jobFile, word, words } from "./prow-jobs.ts";

const byName = <Value extends z.ZodType>(value: Value) => z.record(z.string(), value).default({});

const query = z.object({
  orgs: words,
  repos: words,
  excludedRepos: words,
  includedBranches: words,
  excludedBranches: words,
  labels: words,
  missingLabels: words,
  author: word.optional(),
  milestone: word.optional(),
  reviewApprovedRequired: flag,
});

const contextPolicy = z.object({
  "required-contexts": words,
  "optional-contexts": words,
  "optional-regex-contexts": z.array(expression).default([]),
  "skip-unknown-contexts": flag,
});
const repoPolicy = contextPolicy.extend({ branches: byName(contextPolicy) });

const tide = z.looseObject({
  queries: z.array(query).default([]),
  merge_method: byName(z.union([word, anyMapping])),
  merge_label: word.optional(),
  squash_label: word.optional(),
  rebase_label: word.optional(),
  blocker_label: word.optional(),
  batch_size_limit: byName(z.int()),
  priority: z.array(z.object({ labels: words })).default([]),
  merge_commit_template: byName(z.unknown()),
  context_options: contextPolicy
    .extend({ orgs: byName(contextPolicy.extend({ repos: byName(repoPolicy) })) })
    .prefault({}),
});

export const configFile = z.looseObject({
  ...jobFile.shape,
  owners_dir_denylist: z.object({ default: words, repos: byName(words) }).prefault({}),
  decorate_all_jobs: flag,
  pod_namespace: word.default("default"),
  in_repo_config: z.object({ enabled: byName(z.boolean()) }).prefault({}),
  "branch-protection": z.unknown().optional(),
  plank: z
    .looseObject({
      pod_running_timeout: goDuration.prefault("48h"),
      job_queue_capacities: byName(z.int()),
      default_decoration_configs: byName(decoration),
      default_decoration_config_entries: z
        .array(z.object({ repo: word.default("*"), cluster: word.default("*"), config: decoration.default({}) }))
        .default([]),
    })
    .prefault({}),
  tide: tide.prefault({}),
});

const forRepos = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.array(z.object({ repos: words, ...shape })).default([]);

/** An older form is the bare list. */
const enabled = z.preprocess(
  (given) => (Array.isArray(given) ? { plugins: given } : given),
  z.object({ plugins: words, excluded_repos: words }),
);

export const pluginsFile = z.looseObject({
  plugins: byName(enabled),
  external_plugins: byName(z.array(z.object({ name: word }))),
  approve: forRepos({
    require_self_approval: flag,
    lgtm_acts_as_approve: flag,
    ignore_review_state: flag,
    issue_required: flag,
  }),
  lgtm: forRepos({ review_acts_as_lgtm: flag, trusted_team_for_sticky_lgtm: word.optional() }),
  triggers: forRepos({ trusted_apps: words, trusted_org: word.optional(), ignore_ok_to_test: flag }),
  owners: z.looseObject({ skip_collaborators: words, filenames: byName(z.unknown()) }).prefault({}),
  blunderbuss: z.object({ request_count: z.int().default(2) }).prefault({}),
  label: z
    .object({ additional_labels: words, restricted_labels: byName(z.array(z.object({ label: word }))) })
    .prefault({}),
  dco: byName(
    z.object({
      skip_dco_check_for_members: flag,
      skip_dco_check_for_collaborators: flag,
      trusted_apps: words,
      trusted_org: word.optional(),
    }),
  ),
  invalid_commit_msg: forRepos({ checks: z.array(z.object({ name: word, disabled: flag })).default([]) }),
  repo_milestone: byName(z.object({ maintainers_team: word.optional() })),
  require_matching_label: z
    .array(
      z.object({
        org: word,
        repo: word.optional(),
        branch: word.optional(),
        prs: flag,
        issues: flag,
        regexp: expression,
        missing_label: word,
      }),
    )
    .default([]),
});

export type ProwConfig = z.infer<typeof configFile>;
export type ProwPlugins = z.infer<typeof pluginsFile>;
export type Query = z.infer<typeof query>;

export const ownerOf = (repo: string): string => repo.split("/")[0] ?? "";

/** The values of a mapping by `*`, organisation and repository that apply, the most specific last. */
export const scoped = <Value>(mapping: Record<string, Value>, repo: string): Value[] =>
  ["*", ownerOf(repo), repo].flatMap((scope) =>
    Object.entries(mapping).flatMap(([key, value]) => (sameName(key, scope) ? [value] : [])),
  );

/** The settings that the importer has no use for, such as `deck` or `plank.max_concurrency`. */
export function unreadKeys(config: ProwConfig, plugins: ProwPlugins | undefined): string[] {
  const beyond = (value: object | undefined, { shape }: { shape: object }, prefix = "") =>
    Object.keys(value ?? {}).flatMap((key) => (key in shape ? [] : prefix + key));
  return [
    ...beyond(config, configFile),
    ...beyond(config.plank, configFile.shape.plank.unwrap(), "plank."),
    ...beyond(config.tide, tide, "tide."),
    ...beyond(plugins, pluginsFile),
    ...beyond(plugins?.owners, pluginsFile.shape.owners.unwrap(), "owners."),
  ];
}
