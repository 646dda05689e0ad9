// Which backports are wanted, and what is remembered of them.

import type { BranchPull } from "../../../github/backports.ts";
import { sameName } from "../../../lib/text/patterns.ts";
import { keyOf, type LogEntry } from "../../../policy/command-log.ts";
import type { Pull } from "../../../policy/facts.ts";
import { NO_NOTE_LABEL } from "../../../policy/release-note.ts";

export const BACKPORT_LABEL = "cherrypick/";
export const MAX_BRANCHES = 10;

export interface BackportRequest {
  branch: string;
  /** The post that asked, or "label". Asking again in a new post is a new request. */
  origin: string;
  /** Who asked. For a label, the pull request's author. */
  by: string;
  /** 0 for a label. */
  at: number;
}

export type SeenRequests = { request: BackportRequest; exists: boolean }[];

export type BackportOutcome = { type: "opened"; number: number } | { type: "present" } | { type: "failed" };

export interface Backport extends BackportRequest {
  /** Stored before each push: a branch at one of these commits is Slipway's own. */
  pushed: string[];
  failures: number;
  /** The pull request that answered an earlier request for this branch. */
  earlier?: number;
  /** The pull request that this attempt opened, which GitHub may not list or find for a while. */
  opened?: number;
  outcome?: BackportOutcome;
}

/** A stored format. */
export interface BackportMemory {
  /** The latest attempt for each branch. */
  attempts?: Backport[];
  /** The requests whose askers were told, before the merge, that the branch doesn't exist. */
  warned?: string[];
  /** On a backport's own record: the closing at which its branch was deleted. A branch restored later stays. */
  removedAt?: number;
}

/** Git's rules, narrowed to names that can be neither a flag nor a revision, and need no quoting. */
export const isBranchName = (name: string): boolean =>
  name.length <= 200 &&
  name !== "HEAD" &&
  !name.includes("..") &&
  name.split("/").every((part) => /^[\p{L}\p{N}_][\p{L}\p{N}_.+-]*$/u.test(part) && !/\.(lock)?$/.test(part));

export const backportBranch = (number: number, target: string): string => `cherry-pick-${number}-to-${target}`;

export const isBackportBranch = (branch: string): boolean => /^cherry-pick-\d+-to-./.test(branch);

/** Anyone can give a branch such a name, but only Slipway can open a pull request as Slipway. */
export const isOwnBackport = (pull: Pull, appLogin: string): boolean =>
  pull.author === appLogin && !pull.fromAnotherRepo && isBackportBranch(pull.headBranch);

export const labelledBranches = ({ labels, baseBranch }: Pick<Pull, "labels" | "baseBranch">): string[] =>
  labels
    .filter((label) => label.toLowerCase().startsWith(BACKPORT_LABEL))
    .map((label) => label.slice(BACKPORT_LABEL.length))
    .filter((branch) => isBranchName(branch) && branch !== baseBranch);

export const isByLabel = ({ origin }: BackportRequest): boolean => origin === "label";

/** One request for each branch: the last command that wasn't cancelled, or else the label. */
export function backportRequests(
  commandLog: readonly LogEntry[],
  pull: Pick<Pull, "author" | "baseBranch">,
  labelled: string[],
): BackportRequest[] {
  const requests = new Map<string, BackportRequest>();
  for (const entry of commandLog) {
    if (entry.type === "cherry-pick") {
      for (const branch of entry.branches)
        requests.set(branch, { branch, origin: keyOf(entry), by: entry.author, at: entry.at });
    } else if (entry.type === "cherry-pick-cancel") {
      for (const branch of entry.branches.length > 0 ? entry.branches : [...requests.keys()]) requests.delete(branch);
    }
  }
  for (const branch of labelled)
    if (!requests.has(branch)) requests.set(branch, { branch, origin: "label", by: pull.author, at: 0 });
  // The pull request may have been moved to a branch that was asked for.
  requests.delete(pull.baseBranch);
  return [...requests.values()];
}

/** Adds an attempt for each new request. An attempt that has begun is finished even if its label has gone. */
export function withRequests(attempts: readonly Backport[], requests: BackportRequest[]): Backport[] {
  const byBranch = new Map(attempts.map((attempt) => [attempt.branch, attempt]));
  for (const request of requests) {
    const last = byBranch.get(request.branch);
    if (last && (last.origin === request.origin || !last.outcome)) continue;
    const earlier = last?.outcome?.type === "opened" ? last.outcome.number : last?.earlier;
    byBranch.set(request.branch, { ...request, pushed: last?.pushed ?? [], failures: 0, earlier });
  }
  return [...byBranch.values()];
}

/** The pull request that already answers a request. A closed backport is replaced only after a new request. */
export const answerTo = (attempt: Backport, pulls: BranchPull[], appLogin: string): BranchPull | undefined =>
  pulls.find(
    ({ author, open, createdAt, number }) =>
      author === appLogin && (open || (createdAt >= attempt.at && number > (attempt.earlier ?? 0))),
  );

export const inheritedLabels = (labels: string[]): string[] =>
  labels.filter((label) => /^kind\//i.test(label) || sameName(label, NO_NOTE_LABEL));
