// Shadow mode: Slipway watches a repository beside another bot, and writes nothing. Times are in seconds.

import type { Settings } from "../config/settings.ts";
import type { RepoRef } from "../lib/pull-ref.ts";
import { matchesRepository } from "../lib/text/patterns.ts";
import type { Action } from "./command-log.ts";

type Patterns = Settings["github"]["shadow"];
type Named = Pick<RepoRef, "owner" | "repo" | "shadowedAs">;

/** Takes `owner/repo`, or an `owner` that stands for `owner/*`. */
export function splitName(fullName: string): Named {
  const [owner = "", repo = "*"] = fullName.split("/");
  return { owner, repo };
}

/** The name by which `SLIPWAY_SHADOW` covers the repository. An earlier name counts, so that no rename ends the mode. */
export function shadowedName(patterns: Patterns = [], { owner, repo, shadowedAs }: Named): string | undefined {
  return [`${owner}/${repo}`, shadowedAs].find((name) => name && matchesRepository(patterns, splitName(name)));
}

export const isShadowed = ({ github }: { github: { shadow?: Patterns } }, repo: Named): boolean =>
  shadowedName(github.shadow, repo) !== undefined;

/** The patterns of served repositories that may match a repository which isn't shadowed. */
export const notShadowed = (patterns: Patterns = [], served: string[]): string[] =>
  served.filter((each) => !matchesRepository(patterns, splitName(each)));

/** For the doors to the outside. No plan asks for such a write, so this error means a bug. */
export function refuseIfShadowed(patterns: Patterns, repo: Named): void {
  const name = shadowedName(patterns, repo);
  if (name) throw new Error(`${name} is in shadow mode, so Slipway writes nothing to it`);
}

/** A repository's latest time in shadow mode. A stored format. */
export interface ShadowPeriod {
  since: number;
  /** Absent while the mode lasts. */
  until?: number;
}

/** What was typed or merged at that second was the other bot's to act on, however late Slipway learns of it. */
export const wasOtherBots = (period: ShadowPeriod | undefined, at: number): boolean =>
  period !== undefined && at <= (period.until ?? Infinity);

export const isInShadow = (period: ShadowPeriod | undefined): boolean => wasOtherBots(period, Infinity);

const OPINIONS: Action["type"][] = [
  "lgtm",
  "lgtm-cancel",
  "approve",
  "approve-cancel",
  "hold",
  "unhold",
  "ok-to-test",
  "ok-to-test-cancel",
  "merge-cancel",
  "cherry-pick-cancel",
];

/** Orders that start nothing by themselves, and so are kept to plan with until the mode ends. */
export const endsWithShadow = ({ type }: Action): boolean => type === "merge" || type === "cherry-pick";

/** Whether a command that was the other bot's to act on goes into the command log. Any unlisted action is dropped. */
export const isLoggedInShadow = (period: ShadowPeriod | undefined, action: Action): boolean =>
  OPINIONS.includes(action.type) || (isInShadow(period) && endsWithShadow(action));

// What the page shows. Stored formats.

interface Entry {
  /** Recording an id again makes no second entry. */
  id: string;
  /** The issue or pull request, or 0 for a push. */
  number: number;
  isIssue?: true;
  /** Of a push, the branch. */
  title: string;
  head: string | undefined;
  at: number;
}

/** Something that Slipway would have done. */
export interface Deed extends Entry {
  /** Completes "Slipway would have …". */
  text: string;
}

export interface Finding {
  kind: "lgtm" | "approved" | "hold" | "unmerged" | "merged" | "stale-gate";
  summary: string;
  reasons: string[];
  /** The other bot counts votes from before Slipway watched, which is no fault of either. */
  restsOnOldVotes?: true;
}

/** A finding that outlasted the other bot's lag. `at` is when it began. */
export interface Disagreement extends Entry, Finding {
  endedAt?: number;
}

/** What shadow mode keeps in a thread's record. */
export interface ShadowMemory extends ShadowPeriod {
  /** The ids of the last plan's deeds, which aren't recorded again while the plan stands. */
  deeds?: string[];
  /** The labels that Slipway would have put on. */
  labels?: string[];
  findings?: (Disagreement & { hasLasted?: true })[];
  /** The gate has been worked out as it stood at the merge. */
  isMergeJudged?: true;
}
