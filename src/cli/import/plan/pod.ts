// Splits a Prow job's pod into what a repository may write, and what is for the server's owner: a profile.
import { podProfile, podSpecKeys } from "../../../config/pod-profiles.ts";
import { listed, quoted, shellWord } from "../../../lib/text/words.ts";
import { compact } from "./compact.ts";
import { commandOf, mountsOf, variablesOf } from "./container.ts";
import { type Decoration, type JobType, LeftOut, type PodSpec, type Preset, type ProwJob } from "./prow-jobs.ts";

const OF_EVERY_JOB = ["CI", "JOB_NAME", "JOB_TYPE", "JOB_SPEC", "BUILD_ID", "BUILD_NUMBER", "PROW_JOB_ID"];
const OF_A_BRANCH = ["REPO_OWNER", "REPO_NAME", "SRC_HOST", "SRC_BASE", "PULL_BASE_REF", "PULL_BASE_SHA", "PULL_REFS"];
const PROW_VARIABLES: Record<JobType, string[]> = {
  periodic: OF_EVERY_JOB,
  postsubmit: [...OF_EVERY_JOB, ...OF_A_BRANCH],
  presubmit: [...OF_EVERY_JOB, ...OF_A_BRANCH, "PULL_NUMBER", "PULL_PULL_SHA", "PULL_HEAD_REF", "PULL_TITLE"],
};

/** Prow sets these itself, or they change nothing that a job's commands can see. */
const WITHOUT_EFFECT = ["name", "restartPolicy", "ports", "terminationMessagePolicy", "terminationMessagePath"];
const DISPENSABLE = [
  "readinessProbe",
  "livenessProbe",
  "startupProbe",
  "terminationGracePeriodSeconds",
  "enableServiceLinks",
  "stdin",
  "tty",
  "activeDeadlineSeconds",
];

export const presetsOf = (job: ProwJob, all: Preset[]): Preset[] =>
  all.filter(({ labels }) => Object.entries(labels).every(([name, value]) => job.labels[name] === value));

/** What presets add to a job's own keys. */
export function keysOfPresets(presets: Preset[]) {
  const { env, secrets } = variablesOf(
    presets.flatMap((each) => each.env),
    [],
    [],
  );
  const volumes = presets.flatMap((each) => each.volumes);
  const volumeMounts = presets
    .flatMap((each) => each.volumeMounts)
    .filter(({ name }) => volumes.some((each) => each.name === name));
  return compact({ env, secrets: [...secrets, ...mountsOf({ volumes, volumeMounts }, []).secrets] });
}

function accountFor(keys: string[], notes: string[]): void {
  const unknown = keys.filter((key) => !WITHOUT_EFFECT.includes(key) && !DISPENSABLE.includes(key));
  if (unknown.length > 0)
    throw new LeftOut(`Its pod has ${listed(unknown.map(quoted))}, which no job or profile can have.`);
  for (const key of keys.filter((each) => DISPENSABLE.includes(each)))
    notes.push(`Its pod's ${quoted(key)} is dropped.`);
}

type Container = PodSpec["containers"][number];

function privilegesOf({ capabilities, privileged, runAsUser: user, ...others }: Container["securityContext"]) {
  // Slipway's own pod already forbids that.
  if (others.allowPrivilegeEscalation === false || privileged) delete others.allowPrivilegeEscalation;
  const added = privileged ? [] : (capabilities?.add ?? []).map((name) => name.replace(/^CAP_/, ""));
  const isGrantable = !capabilities?.drop.length && !added.includes("ALL");
  return {
    capabilities: isGrantable ? added : [],
    profile: {
      privileged: privileged || undefined,
      user,
      securityContext: { ...others, ...(!isGrantable && { capabilities }) },
    },
  };
}

function resourcesOf({ requests, limits }: Container["resources"], decoration: Decoration | undefined) {
  const memory = requests?.memory ?? decoration?.default_memory_request;
  return {
    requests: { ...requests, memory },
    limits: { ...limits, ...(decoration?.set_limit_equals_memory_request && memory && { memory }) },
  };
}

/** Prow adds these volumes for its own uploads, and a job may mount them too. */
const bucketLogins = ({ gcs_credentials_secret: gcs, s3_credentials_secret: s3 }: Decoration = {}) =>
  Object.entries({ "gcs-credentials": gcs, "s3-credentials": s3 }).flatMap(([name, secretName]) =>
    secretName ? { name, secret: { secretName } } : [],
  );

/** Prow puts both on the pod. Labels that pick presets have done their work, and annotations without a domain are for people and TestGrid. */
function metadataOf({ labels, annotations }: ProwJob, presets: Preset[]) {
  const picksPreset = (key: string) => key.startsWith("preset-") || presets.some((each) => key in each.labels);
  return {
    labels: Object.fromEntries(
      Object.entries(labels)
        .filter(([key]) => !picksPreset(key))
        .sort(),
    ),
    annotations: Object.fromEntries(
      Object.entries(annotations)
        .filter(([key]) => key.includes("/"))
        .sort(),
    ),
  };
}

interface Pod {
  job: ProwJob;
  type: JobType;
  spec: PodSpec;
  presets: Preset[];
  allPresets: Preset[];
  /** Undefined for a job without Prow's pod utilities. */
  decoration: Decoration | undefined;
  hasCheckout: boolean;
}

export function podOf({ job, type, spec, presets, allPresets, decoration, hasCheckout }: Pod, notes: string[]) {
  const { containers, volumes, tolerations, securityContext: podSecurityContext, imagePullSecrets, ...podKeys } = spec;
  const [container] = containers;
  if (!container || containers.length > 1) throw new LeftOut("It has several containers, and a job has one.");
  const { image, command, args, workingDir, imagePullPolicy, env, volumeMounts, resources, securityContext, ...rest } =
    container;
  accountFor([...Object.keys(podKeys).filter((key) => !(key in podSpecKeys)), ...Object.keys(rest)], notes);
  // Prow's pod utilities replace the image's entrypoint, so that `args` alone are a whole command.
  if (command.length + (decoration ? args.length : 0) === 0)
    throw new LeftOut("It runs its image's entrypoint, which only the registry knows. Give it a `command`.");

  const prows = [...PROW_VARIABLES[type], ...(decoration ? ["ARTIFACTS", "GOPATH"] : [])];
  const variables = variablesOf([env, ...presets.map((each) => each.env)].flat(), prows, notes);
  const mounts = mountsOf(
    {
      volumes: [volumes, ...presets.map((each) => each.volumes), bucketLogins(decoration)].flat(),
      volumeMounts: [volumeMounts, ...presets.map((each) => each.volumeMounts)].flat(),
    },
    notes,
  );
  const privileges = privilegesOf(securityContext);
  const {
    run_as_user: runAsUser,
    run_as_group: runAsGroup,
    fs_group: fsGroup,
    scheduling_options: placing,
  } = decoration ?? {};
  const tolerated = [tolerations, ...presets.map((each) => each.tolerations)].flat();
  const defaultAccount = !podKeys.serviceAccountName && decoration?.default_service_account_name;
  const profile = podProfile.safeParse(
    compact({
      cluster: job.cluster === "default" ? undefined : job.cluster,
      ...metadataOf(job, allPresets),
      ...privileges.profile,
      podSecurityContext: { runAsUser, runAsGroup, fsGroup, ...podSecurityContext },
      // Prow mounts no token of the default account.
      ...(defaultAccount && { automountServiceAccountToken: false }),
      ...Object.fromEntries(Object.entries(podKeys).filter(([key]) => key in podSpecKeys)),
      serviceAccountName: defaultAccount || podKeys.serviceAccountName || undefined,
      affinity: podKeys.affinity ?? placing?.affinity,
      tolerations: tolerated.length > 0 ? tolerated : placing?.tolerations,
      imagePullPolicy,
      imagePullSecrets: imagePullSecrets.map(({ name }) => name),
      env: variables.fromCluster,
      volumes: mounts.volumes,
    }),
  );
  const [issue] = profile.error?.issues ?? [];
  if (!profile.data) throw new LeftOut(`As a profile, its pod's ${quoted(String(issue?.path[0]))} ${issue?.message}.`);

  const enter = workingDir && !hasCheckout ? [`mkdir -p ${shellWord(workingDir)}`, `cd ${shellWord(workingDir)}`] : [];
  return {
    profile: profile.data,
    keys: {
      image,
      ...commandOf([...command, ...args], variables.known, [...variables.exports, ...enter]),
      env: variables.env,
      secrets: [...variables.secrets, ...mounts.secrets],
      capabilities: privileges.capabilities,
      resources: resourcesOf(resources, decoration),
    },
  };
}
