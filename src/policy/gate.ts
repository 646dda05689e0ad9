import { forTheAuthor, type Problem } from "../lib/problem.ts";
import { listed, quoted } from "../lib/text/words.ts";
import type { Pull } from "./facts.ts";
import { hasWipTitle, type WantedLabels } from "./labels.ts";

/** What one feature, such as OWNERS or Jira, adds to the gate, the labels and the status comment. */
export interface Contribution {
  blockers: Problem[];
  /** Marks the owners' approval, which an admin's repair of a broken configuration doesn't need. */
  isApproval?: true;
  labels?: Partial<WantedLabels>;
  /** The blockers give the reason for each mirrored label, so the gate doesn't name the label as well. */
  explainsLabels?: true;
  /** A section of the status comment, as Markdown. */
  status?: string;
  /** Ids of findings that the feature shows, beside the review's, for `/ack-review` to cover. */
  acknowledgeable?: string[];
  /** The reviewers whom this plan is about to request. */
  asks?: string[];
  /** Any push to the base branch may change this. */
  restsOnBaseTip?: boolean;
  /** When to reconcile again even if nothing happens. */
  requeueInMs?: number;
}

export const wantedLabels = (contributions: Contribution[]): WantedLabels => ({
  mirrored: Object.assign({}, ...contributions.map(({ labels }) => labels?.mirrored)),
  kept: contributions.flatMap(({ labels }) => labels?.kept ?? []),
  offered: contributions.flatMap(({ labels }) => labels?.offered ?? []),
});

/** The blockers that come from the pull request's own state. */
export function pullProblems(pull: Pull, conflicts: string[]): Problem[] {
  const draft = { cause: "It is a draft.", remedy: "Mark it ready for review." };
  const wip = { cause: "Its title says that it is work in progress.", remedy: "Take `WIP` out of the title." };
  const conflicting = {
    cause: `It conflicts with ${quoted(pull.baseBranch)} in ${listed(conflicts.map(quoted))}.`,
    remedy: "Rebase it on your own machine, resolve the conflicts and push.",
  };
  return [
    ...(pull.draft ? [draft] : []),
    ...(hasWipTitle(pull.title) ? [wip] : []),
    ...(conflicts.length > 0 ? [conflicting] : []),
  ].map(forTheAuthor);
}

// GitHub's merge API refuses stacks and branches with its own merge queue, so there Slipway gates and GitHub merges.

export function mergedByGitHub(pull: Pull, hasNativeQueue: boolean): Problem | undefined {
  if (hasNativeQueue) {
    return {
      cause: `${quoted(pull.baseBranch)} uses GitHub's own merge queue, so Slipway doesn't merge it.`,
      remedy: 'Press "Merge when ready" once the gate is green.',
    };
  }
  if (!pull.isStacked) return undefined;
  return {
    cause: "It is in one of GitHub's stacks, so Slipway doesn't merge it.",
    remedy: "Use GitHub's button once the gate is green, or take it out of the stack.",
  };
}

/** With Slipway's queue the gate opens only at landing, so GitHub's button would wait for ever. */
export const besideTheQueue = ({ cause }: Problem): Problem => ({
  cause: `${cause} Nor may it go round Slipway's merge queue.`,
  remedy: "Turn `merge.queue` off for this branch, or stop using that feature of GitHub's here.",
});
