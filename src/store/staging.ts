// A staging environment's spec (what commands asked for) and status (how far the cluster has got). Both are stored.
import type { StagingConfig } from "../config/staging.ts";

import type { Outage } from "../lib/outage.ts";
import type { Problem } from "../lib/problem.ts";
import type { MissingImage } from "../policy/facts.ts";
import type { RiskyGrant } from "../policy/risky-grants.ts";
import type { Builds } from "../policy/runs/builds.ts";

interface BaseSpec {
  id: string;
  /** The last `/staging-status`. */
  inspect?: { key: string; by: string };
}

export interface DeploySpec extends BaseSpec {
  want: "deployed";
  /** The command that the spec stems from. Each push since then makes a new `id`. */
  command?: string;
  pushes?: number;
  sha: string;
  by: string;
  /** The tip of the base branch, whose grants need no acknowledging. */
  base?: string;
  /** As it was when the spec was written, with the placeholders filled. */
  config: StagingConfig;
  /** Absent when no builds are needed. Once they have passed or failed, the result is final for this spec. */
  builds?: Builds;
  /** By the name of a job in `builds`, the checks that are to pass for it. */
  buildChecks?: Record<string, string[]>;
  /** `config` is the pull request's own, by `/rehearse`. */
  rehearsal?: boolean;
  /** The pull request changes the configuration file, which counts only in a rehearsal. */
  editsConfig?: boolean;
  /** Ids of the risky grants that have been acknowledged. */
  acknowledged?: string[];
  /** The head has moved on. An image tag may have too, so a deployment must not begin now. */
  superseded?: boolean;
  paused?: boolean;
  /** The last `/pause-staging` or `/resume-staging`, so that repeating one tries again. */
  pauseCommand?: string;
}

interface RemoveSpec extends BaseSpec {
  want: "removed";
  /** An admin has asked for finalizers to be stripped. */
  force?: boolean;
  expired?: boolean;
}

export type StagingSpec = DeploySpec | RemoveSpec;

interface Status {
  /** The spec's id. */
  id: string;
  /** Where the environment is, or may be. */
  cluster?: string;
  /** What keeps the next step from being taken. */
  outage?: Outage;
  inspection?: Inspection & { key: string; by: string; at: number; problem?: Problem };
}

export interface Attempted extends Status {
  sha: string;
  by: string;
  namespace: string;
  /** The commits that were running when this attempt was last looked at. */
  serving?: string[];
  /** The last commit that was ready, whose links hold for as long as it serves. */
  lastReady?: { sha: string; links: Record<string, string> };
  /** When the pull request joined the line for a cluster. A push doesn't cost it its place. */
  inLineSinceMs?: number;
  paused?: boolean;
  /** Why the spec's `paused` can't be met. */
  cannotPause?: Problem[];
}

export interface Deploying extends Attempted {
  phase: "deploying";
  startedAtMs: number;
  missing?: MissingImage[];
  /** Pinned. Set once nothing but the cluster's own checks stands in the way. */
  images?: Record<string, string>;
  /** Set once the wait is worth reporting. */
  waiting?: Waiting;
}

export interface Waiting {
  waitingFor: string[];
  problems: Problem[];
}

/** An environment that was ready and isn't now, or can't be seen. */
export interface Trouble {
  state: "down" | "unseen";
  sinceMs: number;
  /** The trouble hasn't cleared by itself, so it has to be reported. */
  isLasting?: boolean;
  problems: Problem[];
}

export interface Ready extends Attempted {
  phase: "ready";
  links: Record<string, string>;
  notes: string[];
  remarks?: string[];
  /** Found on the cluster by a Slipway that had no record of it. */
  adopted?: true;
  /** Where its workloads are, unless that is just `namespace`. */
  runsIn?: string[];
  readyAtMs?: number;
  trouble?: Trouble;
}

export interface Failed extends Attempted {
  phase: "failed";
  problems: Problem[];
  adopted?: true;
  /** Refused before an environment existed. The pull request has yet to release its claim. */
  leftNothing?: true;
  /** A container keeps crashing. Should that stop within the time limit, the rollout goes on. */
  resumable?: { startedAtMs: number; images: Record<string, string> };
}

export type StagingStatus =
  | (Attempted & { phase: "building"; on: string[] })
  | (Attempted & { phase: "unacknowledged"; grants: RiskyGrant[]; isBaseUnseen?: boolean })
  /** `holders` are the pull requests of this repository that have the pool's clusters. */
  | (Attempted & { phase: "queued"; place: number; holders: number[] })
  | Deploying
  | Ready
  | Failed
  | (Status & { phase: "removing"; sha: string | undefined; startedAtMs: number; stuckOn: string[] })
  | (Status & { phase: "removed"; sha: string | undefined; kept?: string[] });

export interface Inspection {
  /** Unhealthy pods first. `ready` counts containers, as in `1/2`. */
  pods: { name: string; state: string; ready: string; restarts: number }[];
  /** Oldest first. `at` is in seconds. */
  events: { at: number; object: string; reason: string; message: string; warning: boolean }[];
}
