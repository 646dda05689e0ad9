import { createHash } from "node:crypto";
import type { V1Container, V1EnvVar, V1Job, V1Namespace, V1SecurityContext } from "@kubernetes/client-node";
import { type PullRef, pullKey } from "../../lib/pull-ref.ts";
import type {
  Checkout,
  JobRefusal,
  Resources,
  ResultSources,
  RunOutcome,
  RunSettings,
  RunSpec,
  StoredResults,
} from "../../policy/runs/types.ts";
import { CHECKOUT, GOPATH } from "../../policy/runs/types.ts";
import type { PolicySpec } from "../network/policy.ts";
import { instanceLabels, ownerAnnotations, ownerLabels } from "../ownership.ts";
import { withProfile } from "./profile.ts";
import { type NamespaceLimits, resourcesOf } from "./resources.ts";
import { ARTIFACTS, commandsScript, HOME, KUBECONFIG, PREPARE_CHECKOUT, PRIVATE, RUN_COMMANDS } from "./scripts.ts";
import { grantedVolumes, PROW_ARTIFACTS, SHARED_MOUNTS } from "./volumes.ts";

export const JOB_CONTAINER = "job";
export const HELPER_CONTAINER = "helper";

// These names are a stored format, like those in ownership.ts.
export const RUN_LABEL = "slipway.dev/run";
export const STARTED_AT = "slipway.dev/started-at";
export const OUTCOME = "slipway.dev/outcome";
export const GLIMPSE = "slipway.dev/log-end";
export const HAS_KUBECONFIG = "slipway.dev/kubeconfig";
export const SECRETS_VERSION = "slipway.dev/secrets-version";

/** How long a pod whose commands have ended waits for a worker to collect the outcome, at least. */
const COLLECTION_SECONDS = 30 * 60;
const KEEP_FINISHED_SECONDS = 24 * 60 * 60;

export const patienceOf = (settings: RunSettings): number => settings.patienceSeconds ?? 600;
export const queueSecondsOf = (settings: RunSettings): number => settings.queueSeconds ?? 12 * 60 * 60;

/** Seconds from a Job's creation until Kubernetes ends it, in case no worker does. */
export const deadlineOf = (settings: RunSettings, spec: RunSpec, waitSeconds: number): number =>
  Math.ceil(waitSeconds + patienceOf(settings) + spec.timeoutSeconds + COLLECTION_SECONDS);

/** What the jobs' namespace demands of a pod. */
interface Demands {
  limits?: NamespaceLimits;
  /** The namespace has refused a pod that may run as root, and assigns no user itself. */
  nonRoot?: boolean;
}

export function jobName(instance: string, pull: PullRef, id: string): string {
  const digest = createHash("sha256").update(JSON.stringify([instance, pullKey(pull), id]));
  return `slipway-pr${pull.number}-${digest.digest("hex").slice(0, 20)}`;
}

/** Kubernetes expands `$(NAME)` in commands and variables, and turns `$$` into `$`. */
const literal = (text: string): string => text.split("$").join("$$");

export const shell = (script: string, ...args: string[]): string[] =>
  ["/bin/sh", "-c", script, "sh", ...args].map(literal);

/**
 * The runtimes' default set, but for what `tar` and package managers expect of root: CHOWN, DAC_OVERRIDE, FOWNER,
 * SETGID and SETUID. OpenShift refuses a pod that adds those back, and drops them itself from one that doesn't.
 */
const UNNEEDED = "AUDIT_WRITE FSETID KILL MKNOD NET_BIND_SERVICE NET_RAW SETFCAP SETPCAP SYS_CHROOT".split(" ");
const NON_ROOT_ID = 65532;
const NON_ROOT = { runAsNonRoot: true, runAsUser: NON_ROOT_ID, runAsGroup: NON_ROOT_ID, fsGroup: NON_ROOT_ID };

function confinement({ nonRoot }: Demands, granted: string[] = []): V1SecurityContext {
  const add = [...new Set(granted.map((name) => name.replace(/^CAP_/, "")))];
  const drop = nonRoot ? ["ALL"] : UNNEEDED.filter((name) => !add.includes(name));
  return { allowPrivilegeEscalation: false, capabilities: { drop, ...(add.length > 0 && { add }) } };
}

const HELPER_MOUNTS = [...SHARED_MOUNTS, { name: "private", mountPath: PRIVATE }];

const helperContainer = (image: string, spec: RunSpec, resources: Resources, demands: Demands): V1Container => ({
  name: HELPER_CONTAINER,
  image,
  imagePullPolicy: "IfNotPresent",
  command: shell(PREPARE_CHECKOUT),
  volumeMounts: [...HELPER_MOUNTS, ...grantedVolumes(spec).helperMounts],
  resources,
  securityContext: confinement(demands),
});

function environment({ env, secrets = [], hasKubeconfig, layout }: RunSpec): V1EnvVar[] {
  const laidOut = layout?.isGopath ? { ...env, GOPATH, ARTIFACTS: PROW_ARTIFACTS } : { HOME, ...env, ARTIFACTS };
  const plain = Object.entries({ ...laidOut, ...(hasKubeconfig && { KUBECONFIG }) }).map(([name, value]) => ({
    name,
    value: literal(value),
  }));
  const secret = secrets.flatMap((source) =>
    Object.entries(source.env ?? {}).map(([name, key]) => ({
      name,
      valueFrom: { secretKeyRef: { name: source.name, key } },
    })),
  );
  return [...plain.filter(({ name }) => !secret.some((other) => other.name === name)), ...secret];
}

const jobContainer = (spec: RunSpec, resources: Resources, demands: Demands): V1Container => ({
  name: JOB_CONTAINER,
  image: spec.image,
  command: shell(RUN_COMMANDS, spec.dir, commandsScript(spec.commands), spec.layout?.start ?? CHECKOUT),
  env: environment(spec),
  resources,
  volumeMounts: [...SHARED_MOUNTS, ...grantedVolumes(spec).mounts],
  securityContext: confinement(demands, spec.capabilities),
});

/** Both containers start together, as an init container would cost another round of the kubelet. */
export function buildJob(
  instance: string,
  settings: RunSettings,
  spec: RunSpec,
  secretsVersion = "",
  demands: Demands = {},
): V1Job {
  const resources = resourcesOf(spec.resources, settings.requests, demands.limits);
  const name = jobName(instance, spec.pull, spec.id);
  const labels = { ...ownerLabels(instance, spec.pull), [RUN_LABEL]: name };
  const annotations = { ...ownerAnnotations(spec.pull), "slipway.dev/name": spec.name, "slipway.dev/sha": spec.sha };
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: {
      name,
      namespace: settings.namespace,
      labels,
      annotations: {
        ...annotations,
        [STARTED_AT]: "",
        [OUTCOME]: "",
        [SECRETS_VERSION]: secretsVersion,
        ...(spec.hasKubeconfig && { [HAS_KUBECONFIG]: "true" }),
      },
    },
    spec: {
      backoffLimit: 0,
      activeDeadlineSeconds: deadlineOf(settings, spec, queueSecondsOf(settings)),
      ttlSecondsAfterFinished: KEEP_FINISHED_SECONDS,
      template: {
        metadata: {
          labels: { ...spec.profile?.labels, ...labels },
          annotations: {
            "kubectl.kubernetes.io/default-container": JOB_CONTAINER,
            "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
            "karpenter.sh/do-not-disrupt": "true",
            ...spec.profile?.annotations,
            ...annotations,
          },
        },
        spec: withProfile(
          {
            restartPolicy: "Never",
            automountServiceAccountToken: false,
            enableServiceLinks: false,
            terminationGracePeriodSeconds: 1,
            securityContext: {
              seccompProfile: { type: "RuntimeDefault" },
              // Where the pod gets an fsGroup, the kubelet would otherwise walk every cache before each run.
              fsGroupChangePolicy: "OnRootMismatch",
              ...(demands.nonRoot && NON_ROOT),
            },
            containers: [
              helperContainer(settings.helperImage, spec, resources.helper, demands),
              jobContainer(spec, resources.job, demands),
            ],
            volumes: [
              ...HELPER_MOUNTS.map((mount) => ({ name: mount.name, emptyDir: {} })),
              ...grantedVolumes(spec).volumes,
            ],
          },
          JOB_CONTAINER,
          spec.profile,
        ),
      },
    },
  };
}

export const buildNamespace = (instance: string, name: string): V1Namespace => ({
  metadata: { name, labels: { ...instanceLabels(instance), "pod-security.kubernetes.io/enforce": "baseline" } },
});

export interface RunIo {
  checkout(): Promise<Checkout>;
  /** Each `folder` starts at the root of the pod's volume for them. */
  furtherCheckouts?: { folder: string; checkout(): Promise<Checkout> }[];
  /**
   * Each source is fetched as it is read: read one to its end, or leave it, before the next.
   * May be called again for the same run, when a worker was interrupted.
   */
  collect(sources: ResultSources, hasFailed?: boolean): Promise<StoredResults>;
  /** For a spec with `hasKubeconfig`. The commands wait while it gives nothing. */
  access?(): Promise<ClusterAccess | undefined>;
}

export type RunProgress =
  { state: "waiting" | "running"; note?: string; refusal?: JobRefusal } | { state: "finished"; outcome: RunOutcome };

export interface ClusterAccess {
  kubeconfig: string;
  /** The token, and the Secrets that it can read. */
  masked: string[];
  egress: PolicySpec["egress"];
}
