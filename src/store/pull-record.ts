// The stored shapes. Changing one means a new FORMAT and a migration, unless old values still read correctly.

import type { Blockable } from "../config/review.ts";
import type { Outage } from "../lib/outage.ts";
import type { Problem } from "../lib/problem.ts";
import type { ExpectedChecks } from "../policy/checks/expected-checks.ts";
import type { OtherBases } from "../policy/checks/other-bases.ts";
import type { Annotation } from "../policy/checks/own-checks.ts";
import type { LogEntry } from "../policy/command-log.ts";
import type { Task } from "../policy/commands/command.ts";
import type { Asker, Message } from "../policy/commands/message.ts";
import type { Tally } from "../policy/commands/rate-limit.ts";
import type { ShownDeployment, ShownReview } from "../policy/facts.ts";
import type { HeadHistory, HeadObservation } from "../policy/heads.ts";
import type { LabelMemory } from "../policy/labels.ts";
import type { CommandRecord } from "../policy/overview.ts";
import type { MergeRefusal } from "../policy/refusals.ts";
import { NO_REPLIES, type Replies } from "../policy/replies.ts";
import type { FailureMemory, RetestMemory } from "../policy/runs/failures.ts";
import type { Waiver, WantedRun } from "../policy/runs/planner.ts";
import type { Requests } from "../policy/runs/pull-runs.ts";
import type { RunOutcome, RunPast } from "../policy/runs/types.ts";
import type { ShadowMemory } from "../policy/shadow.ts";
import type { MergeQueueEntry, Turn } from "./merge-queue-record.ts";
import type { StagingSpec } from "./staging.ts";

/** What a webhook knew that reading the pull request later can't tell. */
export type InboxEvent =
  | { type: "opened"; description: Message }
  | { type: "message"; message: Message }
  | { type: "pushed"; sightings: HeadObservation[] }
  | { type: "retargeted"; to: string; at: number }
  | { type: "closed"; at: number }
  /** GitHub's own merge queue waits for the checks of that commit. */
  | { type: "merge-group"; sha: string }
  | { type: "rerun"; key: string; sha: string; check: string | undefined }
  /** Not from a webhook: the merge queue is done with the entry of that key, and the thread must say why. */
  | { type: "left-queue"; key: string; problems: Problem[] }
  | { type: "activity" };

export const hasCommands = (event: InboxEvent): boolean => event.type === "message" && event.message.calls.length > 0;

export interface PendingTask {
  key: string;
  asker: Asker;
  typed: string;
  task: Task;
  /** When the command was typed. */
  at?: number;
  failures: number;
}

interface PendingReaction {
  asker: Asker;
  content: "+1" | "confused";
  /** When the command was typed. */
  at?: number;
}

export interface GateMemory {
  head: string;
  /** The pull request has no blocker of its own. */
  isClear: boolean;
  /** Set before the gate turns green, and taken away only once it has closed. */
  mayBeGreen?: boolean;
}

/** A feature adds the fields that only it uses, by `declare module` in its own folder. */
export interface PullRecord {
  /** Posts from before this second are history, and are never carried out. */
  since: number;
  /** When Slipway began to watch the repository. It changes when the App is installed again. */
  watchedSince?: number;
  /** Set once the repository has been in shadow mode. */
  shadow?: ShadowMemory;
  /** False for a pull request that was open before Slipway came, until something happens on it. */
  active: boolean;
  heads: HeadHistory;
  /** Set while the pull request is open. With OWNERS, one list of collaborators gives everyone's role. */
  lastRead?: { hasOwners: boolean; headBranch?: string; author?: string };
  /** For earlier heads, whether `head` is a pure rebase of them. */
  rebases?: { head: string; of: Record<string, boolean> };
  /** Keys of the posts and events that have been dealt with. */
  seen: string[];
  ledger: LogEntry[];
  tallies?: Tally[];
  tasks: PendingTask[];
  reactions: PendingReaction[];
  replies: Replies;
  /** A command has been accepted, and not all of its effects are on GitHub yet. */
  owesEffects?: true;
  gate?: GateMemory;
  /** The commit on which GitHub's own merge queue last asked for checks. */
  mergeGroup?: string;
  /** When the staging trouble that is now shown began. */
  shownTrouble?: number;
  /** Commands that have yet to be written to the pull request's history. */
  commands?: CommandRecord[];
  /** The `/help` that has yet to be answered. */
  help?: { key: string; by: string };
  labels: LabelMemory;
  runs: WantedRun[];
  /** The highest number that an attempt has had. */
  lastAttempt?: number;
  requests?: Requests;
  waivers?: Waiver[];
  expected?: ExpectedChecks;
  otherBases?: OtherBases;
  refusal?: MergeRefusal;
  failures?: FailureMemory;
  retests?: RetestMemory;
  review?: ReviewSpec;
  reviewReruns?: number;
  shownReview?: ShownReview & { head: string };
  /** The check runs of unfinished runs, to be cancelled if they are superseded. */
  openChecks: { id: number; name: string; sha: string }[];
  ticket?: MergeQueueEntry;
  turn?: Turn;
  staging?: StagingSpec;
  deployments: ShownDeployment[];
}

export const newRecord = (since: number, active: boolean): PullRecord => ({
  since,
  active,
  heads: { sightings: [] },
  seen: [],
  ledger: [],
  tasks: [],
  reactions: [],
  replies: NO_REPLIES,
  labels: { offered: [], placed: [] },
  runs: [],
  openChecks: [],
  deployments: [],
});

/** By run id. */
export interface RunResults {
  outcomes: Record<string, RunOutcome>;
  /** How often each run's pod was taken away. */
  losses: Record<string, number>;
  /** The outage that holds up each unfinished run. */
  outages?: Record<string, Outage>;
  /** How long past outages held up each run. */
  excusedMs?: Record<string, number>;
  /** What each run waits for on the cluster, as a sentence. */
  waits?: Record<string, string>;
  /** What a run's next step must know, and its Job can't hold. */
  pasts?: Record<string, RunPast>;
}

export interface SeriousFinding {
  /** The same finding keeps its id when its line or file moves. */
  id: string;
  kind: Blockable | "unreadable";
  /** The id that staging uses for the same grant. */
  grant?: string;
}

export interface ReviewSpec {
  id: string;
  /** The merge base. */
  base: string;
  head: string;
  values: Record<string, string[]>;
  ignore: string[];
  /** Whether the head's code was allowed to run when this spec was written. */
  trusted?: boolean;
  /** The pull controller has stopped waiting for the result, and must be enqueued when it arrives. */
  unattended?: boolean;
}

/** A report can be megabytes, so only what is shown and what can block is kept. */
export interface ReviewResult {
  id: string;
  findings: SeriousFinding[];
  headline: string;
  summary: string;
  status: string;
  annotations: Annotation[];
  /** Something wasn't rendered, since the worker lacks a cap and the head lacked consent. */
  awaitsConsent?: boolean;
  /** Why the review has yet to be made. The other fields then say only that nothing could be read. */
  waitsFor?: Problem[];
}
