// Which repositories a Prow serves, and to which of them each job belongs.
import { uniqueBy } from "../../../lib/collections.ts";
import { hasName, sameName } from "../../../lib/text/patterns.ts";
import { nameOf } from "./checkouts.ts";
import type { Source } from "./job.ts";
import { enabledFor } from "./plugins.ts";
import type { ProwConfig, ProwPlugins } from "./prow-config.ts";
import type { JobFile, ProwJob } from "./prow-jobs.ts";
import { isInTide } from "./tide.ts";

export interface Installation {
  config: ProwConfig;
  plugins: ProwPlugins | undefined;
  /** `config.yaml` first, since it can hold jobs and presets too. */
  files: { name: string; content: JobFile }[];
  /** For periodics that check out none of its repositories. */
  home: string | undefined;
}

export const distinct = (names: string[]): string[] => uniqueBy(names, (name) => name.toLowerCase());

/** Every organisation and repository that Tide or a plugin is set up for, or kept out of. */
export function scopesOf({ config, plugins }: Installation): string[] {
  const { queries, merge_method: methods, batch_size_limit: batches } = config.tide;
  const { approve = [], lgtm = [], triggers = [], require_matching_label: rules = [] } = plugins ?? {};
  const all = distinct([
    ...queries.flatMap(({ orgs, repos, excludedRepos }) => [...orgs, ...repos, ...excludedRepos]),
    ...Object.entries(plugins?.plugins ?? {}).flatMap(([scope, each]) => [
      scope,
      ...each.excluded_repos.map((name) => `${scope}/${name}`),
    ]),
    ...Object.keys(plugins?.external_plugins ?? {}),
  ]);
  // These only vary what is set up above.
  const varied = [
    ...Object.keys({
      ...methods,
      ...batches,
      ...plugins?.dco,
      ...plugins?.owners.filenames,
      ...config.owners_dir_denylist.repos,
      ...plugins?.repo_milestone,
      ...plugins?.label.restricted_labels,
    }),
    ...[...approve, ...lgtm, ...triggers, ...(plugins?.invalid_commit_msg ?? [])].flatMap(({ repos }) => repos),
    ...rules.map(({ org, repo }) => `${org}/${repo ?? ""}`),
    ...(plugins?.owners.skip_collaborators ?? []),
    ...Object.entries(config.tide.context_options.orgs).flatMap(([org, { repos }]) =>
      Object.keys(repos).map((name) => `${org}/${name}`),
    ),
  ].map((scope) => scope.replace(/@.*/, ""));
  return distinct([...all, ...varied.filter((scope) => hasName(all, scope.split("/")[0] ?? ""))]).filter((scope) =>
    /^[\w-]+(\/(?!\.\.?$)[\w.-]+)?$/.test(scope),
  );
}

/** The repository that holds Prow's configuration, whose maintainers already decide what every job may do. */
function homeOf({ plugins, home }: Installation, ofPulls: Source[]): string {
  const updated = Object.keys(plugins?.plugins ?? {}).filter((scope) =>
    plugins?.plugins[scope]?.plugins.includes("config-updater"),
  );
  const checksConfig = ({ job }: Source) =>
    job.spec?.containers.some(({ command, args }) =>
      [...command, ...args].some((word) => word.includes("job-config-path")),
    );
  return home ?? updated.find((scope) => scope.includes("/")) ?? ofPulls.find(checksConfig)?.repo ?? "";
}

/** Each job, in the order of its files. A repository keeps the first spelling of its name. */
export function sourcesOf(prow: Installation): Source[] {
  const listed = (type: "presubmit" | "postsubmit") =>
    prow.files.flatMap(({ name: file, content }) =>
      Object.entries(content[`${type}s`]).flatMap(([repo, jobs]) =>
        jobs.map((job): Source => ({ job, type, repo, file })),
      ),
    );
  const [presubmits, postsubmits] = [listed("presubmit"), listed("postsubmit")];
  const known = distinct([...presubmits, ...postsubmits].map(({ repo }) => repo));
  const isServed = (repo: string) =>
    hasName(known, repo) ||
    isInTide(prow.config.tide, repo) ||
    (prow.plugins && enabledFor(prow.plugins, repo).length > 0);
  const home = homeOf(prow, presubmits);
  // Its Secrets are granted to that repository, so first comes the one whose scripts it starts among.
  const rank = ({ workdir, auxiliary }: ProwJob["extra_refs"][number]) => (workdir ? 0 : auxiliary ? 2 : 1);
  const hostOf = ({ extra_refs: refs }: ProwJob) =>
    refs
      .toSorted((a, b) => rank(a) - rank(b))
      .map(nameOf)
      .find(isServed) ?? home;
  const periodics = prow.files.flatMap(({ name: file, content }) =>
    content.periodics.map((job): Source => ({ job, type: "periodic", repo: hostOf(job), file })),
  );
  const all = [...presubmits, ...postsubmits, ...periodics];
  const spellings = distinct(all.map(({ repo }) => repo));
  return all.map((source) => ({ ...source, repo: spellings.find((each) => sameName(each, source.repo)) ?? "" }));
}
