// A pull request as the pages show it. Times are in seconds. Stored formats.
import type { Problem } from "../lib/problem.ts";
import type { CheckState, Subject } from "./facts.ts";

export interface Overview {
  number: number;
  title: string;
  author: string;
  state: Subject["state"];
  draft: boolean;
  head: string;
  baseBranch: string;
  labels: string[];
  createdAt: number;
  /** The first few, without their details. */
  blockers: Problem[];
  blockerCount: number;
  /** Someone has asked for the merge, or `merge.auto` will. */
  mergeWanted: boolean;
  /** Who can lift a blocker. Lower case. */
  waitsFor: string[];
  /** The same for showing, with teams in place of their members. */
  waitsForNames?: string[];
  /** What happens next, in the status comment's own Markdown. */
  next?: string;
  /** Set while it is in the merge queue, with the gate's title. */
  queue?: { title: string; isFrozen: boolean };
  /** Why the merge queue turned this head away, until its merge is asked for again. */
  ejection?: Problem[];
  /** Nothing of Slipway's blocks it, but GitHub refuses the merge. */
  isRefused?: true;
}

export interface CheckAttempt {
  name: string;
  /** `cancelled`: superseded before it ended. */
  state: CheckState | "cancelled";
  optional: boolean;
  /** Tells attempts at one check apart. */
  attemptId: string;
  /** Set once one of Slipway's own runs has started, to link to its page. */
  runId?: string;
  /** An external check's page. Untrusted text. */
  url?: string;
  seconds?: number;
  /** The run failed without a verdict of its own, as at its time limit. */
  isBroken?: true;
  /** Why it counts as passed without having passed, such as "Overridden by ada". */
  excuse?: string;
}

export interface CommitHistory {
  sha: string;
  seenAt: number;
  /** A check's earlier attempts come before its later ones. */
  checks: CheckAttempt[];
}

export interface CommandRecord {
  /** The key of the post that held the command. */
  key: string;
  at: number;
  by: string;
  typed: string;
  /** The head at the time. */
  sha: string | undefined;
  /** `failed`: accepted, but couldn't be carried out. */
  outcome: "accepted" | "refused" | "failed";
  reason?: string;
}

export interface PullHistory {
  overview: Overview;
  /** The last few heads, oldest first. */
  commits: CommitHistory[];
  /** The last few, oldest first. */
  commands: CommandRecord[];
}
