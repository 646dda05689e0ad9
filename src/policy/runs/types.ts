import type { NetworkSettings } from "../../config/environment.ts";
import type { PodProfile } from "../../config/pod-profiles.ts";
import type { Problem } from "../../lib/problem.ts";
import type { PullRef } from "../../lib/pull-ref.ts";

export interface RunSettings {
  namespace: string;
  network?: NetworkSettings;
  /** Needs busybox and git. */
  helperImage: string;
  /** The `cpu` and `memory` that a job reserves unless it, or the namespace, names its own. */
  requests?: Record<string, string>;
  /** How long a pod may take to be admitted, to be scheduled, and to start. Ten minutes each unless given. */
  patienceSeconds?: number;
  /** How long a pod may wait for capacity that others hold, or for a new node. Twelve hours unless given. */
  queueSeconds?: number;
}

export interface Resources {
  requests?: Record<string, string>;
  limits?: Record<string, string>;
}

/** A Secret in the jobs' namespace. Only the job's container gets it. */
export interface RunSecret {
  name: string;
  /** From each variable to the key that fills it. */
  env?: Record<string, string>;
  /** A folder with a file for each key. */
  mountPath?: string;
  /** From each file's name to its key, where not every key is mounted. */
  files?: Record<string, string>;
  subPath?: string;
  /** In octal. */
  mode?: string;
}

export interface Layout {
  /** As in Prow's pods: checkouts under `$GOPATH`, artifacts in `/logs/artifacts`, and the image's own `$HOME`. */
  isGopath: boolean;
  /** Where the job's own checkout is mounted a second time. */
  ownAt?: string;
  /** The folder from which `dir` is counted. */
  start: string;
}

interface RunCache {
  path: string;
  /** A PersistentVolumeClaim. Without one, the folder starts empty and goes with the pod. */
  claim?: string;
  subPath?: string;
}

/** The caller must have checked that the repository is granted the spec's Secrets, capabilities and claims. */
export interface RunSpec {
  /** Unique to head, name and attempt: the same id always means the same pod. */
  id: string;
  pull: PullRef;
  name: string;
  /** Only noted on the Job. The `Checkout` says what is checked out. */
  sha: string;
  /** Needs `/bin/sh`. */
  image: string;
  dir: string;
  commands: string[];
  env: Record<string, string>;
  /** Counted from the arrival of the checkout. */
  timeoutSeconds: number;
  collectChanges: boolean;
  resources?: Resources;
  secrets?: RunSecret[];
  capabilities?: string[];
  caches?: RunCache[];
  hasKubeconfig?: boolean;
  profile?: PodProfile;
  layout?: Layout;
}

export interface Checkout {
  /** A git pack that holds the commit, and its history as far as `shallow`. */
  packFile: string;
  commit: string;
  tree: string;
  /** The commits whose parents the pack leaves out. */
  shallow: string[];
  /** From each ref's full name to its commit. */
  refs: Record<string, string>;
  dispose(): Promise<void>;
}

export interface ChangedFile {
  path: string;
  status: "added" | "modified" | "deleted";
  binary: boolean;
}

export interface Changes {
  /** The first of `fileCount` files. */
  files: ChangedFile[];
  fileCount: number;
  /** For reading, not for applying. */
  diff: string;
  /** Whether `files` or `diff` was cut short. */
  truncated: boolean;
}

export interface Breakage {
  /** A run that is `lost` says nothing about the code, and should be made again under a new id. */
  reason:
    | "timeout"
    | "out-of-memory"
    | "out-of-disk"
    | "image-pull"
    | "unschedulable"
    | "cannot-start"
    | "cannot-collect"
    /** The tested tree didn't build, deploy or upgrade, so the commands never ran. */
    | "setup"
    | "lost";
  problem: Problem;
  /** With `setup`, all that was found. `problem` sums it up. */
  findings?: SetupFinding[];
  /** The pod was lost to a shortage on its node that the commands may have caused. */
  crowdedOut?: true;
  /** Slipway gave up on something that it depends on, which says nothing about the job. */
  isOutage?: true;
}

interface Remains {
  /** Masked. */
  logTail: string;
  /** Absent when the commands never ran, or nothing of their log could be had. */
  results?: StoredResults;
  /** The git tree that the commands ran on. */
  tree?: string;
}

export type RunOutcome =
  | ({
      kind: "exited";
      exitCode: number;
      startedAt: string;
      finishedAt: string;
      /** Present exactly when the exit code is 0 and the spec has `collectChanges`. */
      changes?: Changes;
    } & Remains)
  | ({ kind: "broken" } & Breakage & Remains);

/** Why the cluster won't take a run's Job for now, and since when. */
export interface JobRefusal {
  kind: "full" | "closed" | "passing";
  sinceMs: number;
}

/** What the caller remembers of a run, since its Job can't store it. */
export interface RunPast {
  /** An earlier pod's outcome was `crowdedOut`. */
  wasCrowdedOut?: boolean;
  /** From the last step. */
  refusal?: JobRefusal;
  setup?: SetupProgress;
}

export interface SetupFinding extends Problem {
  /** The CRD whose breaking change explains it. */
  crd?: string;
}

/** A commit that is deployed for a job. */
export interface TestedTree {
  /** Such as "the base branch". */
  title: string;
  sha: string;
  /** What `{{sha}}` stands for. */
  imageSha: string;
  isBuilding?: boolean;
  /** Pinned, once it is built. */
  images?: Record<string, string>;
  artifacts?: string[];
}

/** How far a job's throwaway cluster has come. A stored format. */
export interface SetupProgress {
  step: "build" | "claim" | "deploy" | "settle" | "upgrade" | "verify" | "ready";
  sinceMs: number;
  /** In the order of their deployment. */
  trees: TestedTree[];
  /** The ids of the builds' pods. */
  builds: string[];
  /** For the check. */
  notes: string[];
  isInLine?: boolean;
  /** Of the cluster's `kube-system`. */
  clusterUid?: string;
  silentSinceMs?: number;
}

export const CHECKOUT = "/slipway/checkout";
/** Further checkouts. In a GOPATH layout, only the helper sees them here. */
export const REPOS = "/slipway/repos";
export const GOPATH = "/home/prow/go";

export interface FailedTest {
  name: string;
  message: string;
  /** From the repository's root. */
  file?: string;
  line?: number;
}

export interface TestSummary {
  /** Skipped tests included. */
  total: number;
  failedCount: number;
  /** The first 50. */
  failed: FailedTest[];
}

/** Small plain JSON, with Secrets masked. Its text is still the pull request's own, to be escaped where shown. */
export interface StoredResults {
  key: string;
  logTail: string;
  /** What the job printed, before any cap. */
  logBytes: number;
  artifactCount: number;
  hasPatch: boolean;
  /** Sentences about what was left out or couldn't be read. */
  notes: string[];
  isPublic: boolean;
  tests?: TestSummary;
  /** What couldn't be stored, in whole or in part. A note says so too. */
  missing?: Part[];
}

export type Part = "log" | "artifacts" | "patch";

/** Unmasked streams, read in this order. A stream far over its cap is ended early; one that throws fails the call. */
export interface ResultSources {
  log: AsyncIterable<Buffer>;
  /** An uncompressed tar of `$ARTIFACTS`, from an untrusted pod. */
  artifacts?: AsyncIterable<Buffer>;
  /** `git diff --binary` of what the run changed. */
  patch?: AsyncIterable<Buffer>;
  /** The values of the run's Secrets. */
  secrets: string[];
  /** Slipway's own artifacts, by path. */
  files?: Record<string, string>;
  notes?: string[];
}
