// A whole Prow installation as Slipway's files, with an account of every job and plugin.
import { overlay } from "../../../config/fragments.ts";
import { MAX_NAME_LENGTH } from "../../../config/jobs.ts";
import { groupBy, unique } from "../../../lib/collections.ts";
import { hasName, REPOSITORY } from "../../../lib/text/patterns.ts";
import { quoted } from "../../../lib/text/words.ts";
import { fieldsAt } from "../../../manifests/manifest.ts";
import { nameOf } from "./checkouts.ts";
import { changes, compact, freeName, type Keys, slug } from "./compact.ts";
import { type Unshared, withSharedKeys } from "./fragments.ts";
import { grantOf, nameProfiles } from "./grants.ts";
import { type Imported, importJob, type Source } from "./job.ts";
import { importPlugins } from "./plugins.ts";
import { keysOfPresets } from "./pod.ts";
import { scoped } from "./prow-config.ts";
import { LeftOut, type Preset } from "./prow-jobs.ts";
import { distinct, type Installation, scopesOf, sourcesOf } from "./repositories.ts";
import { BLOCKED_BY_DEFAULT, importTide } from "./tide.ts";

interface Entry extends Source {
  notes: string[];
  result?: Imported;
  /** In `jobs`. */
  key?: string;
}

/** What Slipway does anyway, which a short file leaves out. */
const DEFAULTS = {
  commands: { merge: "write" },
  labels: { block: BLOCKED_BY_DEFAULT },
  approval: { lgtm: 1, owners: "auto" },
  merge: { auto: false },
};

function attempt(source: Source, prow: Installation, presets: Preset[]): Entry {
  const notes: string[] = [];
  try {
    const result = importJob(source, prow.config, presets, notes);
    if (source.type === "periodic" && !hasName(source.job.extra_refs.map(nameOf), source.repo))
      notes.push(`It belonged to no repository, and is now a job of ${quoted(source.repo)}.`);
    return { ...source, notes, result };
  } catch (error) {
    if (!(error instanceof LeftOut)) throw error;
    return { ...source, notes: [error.message] };
  }
}

const presetName = ({ labels }: Preset) => slug(Object.keys(labels)[0]?.replace(/^preset-/, "") ?? "") || "every-job";

/** Prow lets jobs for different branches share a name, which here goes in `name`, under a key of its own. */
function keyed(entries: Entry[], podOf: (imported: Imported) => string | undefined): Unshared[] {
  const taken = new Set(["all"]);
  const counts = groupBy(entries, ({ job }) => job.name);
  const checks = new Set<string>();
  return entries.flatMap((entry) => {
    const { job, type, result, notes } = entry;
    if (!result) return [];
    const isShared = (counts.get(job.name)?.length ?? 0) > 1;
    const suffix = isShared ? slug(type === "presubmit" ? (job.branches[0] ?? "").replaceAll("\\", "") : type) : "";
    const wanted = (suffix ? `${job.name}-${suffix}` : job.name).slice(0, MAX_NAME_LENGTH - 5);
    const key = freeName(wanted, (each) => taken.has(each));
    taken.add(key);
    entry.key = key;

    const claim = JSON.stringify([job.context ?? job.name, job.branches, job.skip_branches]);
    const isDoubled = type === "presubmit" && checks.has(claim);
    if (type === "presubmit") checks.add(claim);
    if (isDoubled) notes.push(`Another job has its context, so its check is ${quoted(`slipway/job/${key}`)}.`);
    const own = {
      name: key === job.name ? undefined : job.name,
      pod: podOf(result),
      ...(isDoubled && { check: undefined }),
    };
    const presets = [...groupBy(result.presets, presetName)].map(([name, same]) => ({
      name,
      keys: keysOfPresets(same),
    }));
    return { key, keys: compact({ ...result.keys, ...own }), presets };
  });
}

function settingsOf(prow: Installation, repo: string, entries: Entry[]) {
  const notes: string[] = [];
  const outside = entries.flatMap(({ job, type, result }) => (type === "presubmit" && !result ? job : []));
  const presubmits = entries.flatMap(({ job, type }) => (type === "presubmit" ? job : []));
  const { default: denied, repos: deniedIn } = prow.config.owners_dir_denylist;
  const hasOtherOwners =
    [denied, ...scoped(deniedIn, repo), scoped(prow.plugins?.owners.filenames ?? {}, repo)].flat().length > 0;
  const plugins = prow.plugins && importPlugins(prow.plugins, repo);
  const tide = compact(importTide(prow.config.tide, repo, { presubmits, outside, hasOtherOwners }, notes));
  if (scoped(prow.config.in_repo_config.enabled, repo).at(-1))
    notes.push("Any jobs in its own `.prow.yaml` are left out, since they aren't among the job files.");
  const merged = overlay(tide, compact(fieldsAt(plugins?.keys)));
  return { keys: compact(fieldsAt(changes(DEFAULTS, merged))), notes, plugins: plugins?.accounts ?? [] };
}

export function planImport(prow: Installation) {
  const presets = prow.files.flatMap(({ content }) => content.presets);
  const entries = sourcesOf(prow).map((source) => attempt(source, prow, presets));
  const profiles = nameProfiles(entries.flatMap(({ result }) => result?.profile ?? []));
  const podOf = ({ profile }: Imported) => profiles.nameOf(profile);
  const byRepo = groupBy(entries, ({ repo }) => repo);

  const scopes = scopesOf(prow);
  const withJobs = [...byRepo.keys()].filter((repo) => REPOSITORY.test(repo));
  const named = distinct([...withJobs, ...scopes.filter((scope) => scope.includes("/"))]);
  const organisations = scopes.filter((scope) => !scope.includes("/"));
  // Slipway falls back on an organisation's `.github`, so that stands for the repositories that Prow doesn't name.
  const fallbacks = organisations.map((owner) => `${owner}/.github`).filter((repo) => !hasName(named, repo));

  const repositories = [...named, ...fallbacks].sort().map((repo) => {
    const own = byRepo.get(repo) ?? [];
    const { keys, notes, plugins } = settingsOf(prow, repo, own);
    if (/\/\.github$/.test(repo))
      notes.push("Slipway uses this file, jobs included, for each of the organisation's repositories that has none.");
    const { branches, ...general } = keys;
    const config: Keys = compact({ ...general, ...withSharedKeys(keyed(own, podOf)), branches });
    const granted = own.flatMap(({ type, result }) =>
      result ? { ...result, pod: podOf(result), isPresubmit: type === "presubmit" } : [],
    );
    return { repo, config, grant: grantOf(granted), notes, plugins };
  });
  return {
    repositories,
    grants: compact({
      repositories: Object.fromEntries(repositories.map(({ repo, grant }) => [repo, grant])),
      pods: profiles.pods,
    }),
    profiles: Object.values(profiles.pods),
    jobs: entries.map(({ job, type, repo, file, key, result, notes }) => ({
      ...{ name: job.name, repo, type, file, agent: job.agent },
      ...{ imported: result !== undefined, key, notes: unique(notes) },
    })),
  };
}

export type ImportPlan = ReturnType<typeof planImport>;
