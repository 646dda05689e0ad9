// One of Prow's jobs as one of Slipway's, with all that changes on the way.

import type { JobConfig } from "../../../config/jobs.ts";
import { jobsSchema } from "../../../config/jobs.ts";
import { fillPlaceholders } from "../../../config/placeholders.ts";
import type { PodProfile } from "../../../config/pod-profiles.ts";
import { unique } from "../../../lib/collections.ts";
import { REPOSITORY, sameName } from "../../../lib/text/patterns.ts";
import { quoted } from "../../../lib/text/words.ts";
import { checkoutsOf, nameOf } from "./checkouts.ts";
import { asDuration, compact, type Keys } from "./compact.ts";
import { podOf, presetsOf } from "./pod.ts";
import { ownerOf, type ProwConfig, scoped } from "./prow-config.ts";
import { type Decoration, type JobType, jobKeys, LeftOut, type Preset, type ProwJob } from "./prow-jobs.ts";
import { TRIGGERS } from "./triggers.ts";

export interface Source {
  job: ProwJob;
  type: JobType;
  /** As `owner/repo`. Empty for a periodic that belongs to none. */
  repo: string;
  file: string;
}

export interface Imported {
  keys: Keys;
  /** The same, as Slipway reads it. */
  parsed: JobConfig;
  profile: PodProfile;
  presets: Preset[];
  privateRepos: string[];
}

/** Prow's default, and Slipway's. */
const USUAL_TIMEOUT = 2 * 3600;

const DROPPED: Record<string, string> = {
  trigger: "`/test` with its name starts it, in place of its own `trigger`.",
  rerun_command: "`/test` with its name starts it, in place of its own `trigger`.",
  rerun_auth_config: "People with write access can run it again, whatever `rerun_auth_config` allowed.",
  reporter_config: "Slipway doesn't report to Slack.",
  namespace: "It runs in Slipway's namespace for jobs.",
  hidden: "Its page is as public as its repository.",
};
/** These concern TestGrid and Deck, or ask for a checkout that every job gets. */
const WITHOUT_EFFECT = ["tags", "clone_depth", "skip_submodules", "skip_fetch_head"];

function decorationOf({ job, type, repo }: Source, { plank, decorate_all_jobs }: ProwConfig): Decoration | undefined {
  if (!(job.decorate ?? decorate_all_jobs)) return undefined;
  const [first] = job.extra_refs;
  const name = type !== "periodic" ? repo : first ? nameOf(first) : "";
  const entries = plank.default_decoration_config_entries.filter(
    (each) =>
      ["", "*", job.cluster].includes(each.cluster) &&
      ["", "*", ownerOf(name), name].some((it) => sameName(it, each.repo)),
  );
  const defaults = [...scoped(plank.default_decoration_configs, name), ...entries.map(({ config }) => config)];
  return Object.assign({}, ...defaults, job.decoration_config);
}

function concurrencyOf(
  { max_concurrency: max, job_queue_name: group }: ProwJob,
  { plank }: ProwConfig,
  notes: string[],
) {
  const capacity = group === undefined ? -1 : (plank.job_queue_capacities[group] ?? -1);
  if (capacity === 0) throw new LeftOut("Its job queue has a capacity of 0, so it never runs.");
  if (capacity < 0) return max || undefined;
  const lost = max > 0 && max < capacity ? ", and stands in for `max_concurrency`" : "";
  notes.push(`Its job queue's capacity counts only this repository's jobs${lost}.`);
  return { max: capacity, group };
}

/** Throws `LeftOut`. */
export function importJob(source: Source, config: ProwConfig, allPresets: Preset[], notes: string[]): Imported {
  const { job, type, repo } = source;
  if (job.agent !== "kubernetes")
    throw new LeftOut(`It runs in ${quoted(job.agent)}, not in a pod, and stays another CI's check.`);
  if (!job.spec) throw new LeftOut("It has no `spec`.");
  if (!repo) throw new LeftOut("It checks out none of this Prow's repositories. Name one for such jobs with `--home`.");
  if (!REPOSITORY.test(repo)) throw new LeftOut(`${quoted(repo)} is not a repository on GitHub.`);

  const decoration = decorationOf(source, config);
  const presets = presetsOf(job, allPresets);
  const { keys: checkouts, hasCheckout, privateRepos } = checkoutsOf(job, type, repo, decoration, notes);
  const pod = podOf({ job, type, spec: job.spec, presets, allPresets, decoration, hasCheckout }, notes);
  const timeout = decoration ? decoration.timeout || USUAL_TIMEOUT : config.plank.pod_running_timeout;
  const keys = compact({
    ...TRIGGERS[type](job, notes),
    ...compact(checkouts),
    ...pod.keys,
    timeout: timeout === USUAL_TIMEOUT ? undefined : asDuration(timeout),
    concurrency: concurrencyOf(job, config, notes),
  });
  const unread = Object.keys(job).filter((key) => !(key in jobKeys) && !WITHOUT_EFFECT.includes(key));
  notes.push(...unique(unread.map((key) => DROPPED[key] ?? `${quoted(key)} has no counterpart, and is dropped.`)));

  const { data, error } = jobsSchema.safeParse({ [job.name]: keys });
  const [issue] = error?.issues ?? [];
  const parsed = data?.[job.name];
  if (!parsed)
    throw new LeftOut(`In Slipway, its ${quoted(issue?.path.slice(1).join(".") || "name")} ${issue?.message}.`);
  const filled = fillPlaceholders(parsed.env, { pr: "", sha: "", namespace: "", owner: "", repo: "" });
  if (JSON.stringify(filled) !== JSON.stringify(parsed.env))
    throw new LeftOut("One of its variables holds text such as `{{sha}}`, which Slipway would fill in.");
  return { keys, parsed, profile: pod.profile, presets, privateRepos };
}
