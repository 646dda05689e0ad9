// Judges a pull request's commit messages and title by the `commits` key.

import type { CommitFault } from "../../../config/habits.ts";
import { forTheAuthor, type Problem } from "../../../lib/problem.ts";
import { clip, listed, quoted, shortSha } from "../../../lib/text/words.ts";
import { closingWords } from "../../../policy/commit-messages.ts";
import type { Contribution } from "../../../policy/gate.ts";
import { INVALID_MESSAGE_LABEL, NOT_SIGNED_OFF_LABEL, SIGNED_OFF_LABEL } from "../../../policy/labels.ts";
import type { PullState } from "../../shared/plan/state.ts";

export const MAX_COMMITS = 2000;

/** An `@` in an address, a URL or a version such as `tool@v2` mentions nobody. */
const MENTION = /(?<![\w\]/])@[a-z\d][\w-]*/i;

const FINDERS: Record<CommitFault, (message: string) => string | undefined> = {
  "closing-keywords": closingWords,
  mentions: (message) => MENTION.exec(message)?.[0],
  fixups: (message) => /^(fixup|amend|squash)!/.exec(message)?.[0],
};

/** All that the rules need of one commit, whichever of them are on. */
export interface CommitSummary {
  sha: string;
  /** The first offending words of each kind. */
  faults: Partial<Record<CommitFault, string>>;
  lacksSignOff: boolean;
  isCherryPick: boolean;
}

export const summaryOf = ({
  sha,
  parents,
  message,
}: {
  sha: string;
  parents: string[];
  message: string;
}): CommitSummary => ({
  sha,
  faults: Object.fromEntries(Object.entries(FINDERS).map(([fault, find]) => [fault, clip(find(message) ?? "", 60)])),
  lacksSignOff: parents.length < 2 && !/^signed-off-by:[ \t]*\S/im.test(message),
  isCherryPick: /^\(cherry picked from commit [0-9a-f]{40,64}\)$/m.test(message),
});

/** Undefined where no rule is on, or the gate already says that the commits can't be read. */
export type SeenCommits =
  /** Oldest first. `exempt` holds the commits that need no sign-off. */
  { commits: CommitSummary[]; exempt: string[] } | { doubts: Problem[]; requeueInMs?: number } | undefined;

const WORDING: Record<CommitFault, { does: string; instead: string }> = {
  "closing-keywords": { does: "would close an issue", instead: "move such words to the description" },
  mentions: { does: "would notify somebody", instead: "leave out the `@`" },
  fixups: { does: "is still to be folded in", instead: "" },
};

const shown = ({ sha }: CommitSummary) => quoted(shortSha(sha));

function faultProblems(fault: CommitFault, commits: CommitSummary[], { pull, contents }: PullState): Problem[] {
  const { does, instead } = WORDING[fault];
  const from = shortSha(contents.comparison.mergeBase);
  const named = commits.flatMap((commit) => {
    const words = commit.faults[fault];
    return words ? `${shown(commit)} (${quoted(words)})` : [];
  });
  const inTitle = fault !== "fixups" && FINDERS[fault](pull.title);
  const ofTitle = inTitle && {
    cause: `Its title ${does} (${quoted(inTitle)}).`,
    remedy: `Edit the title, and ${instead}.`,
  };
  const ofCommits = named.length > 0 && {
    cause: `${named.length > 1 ? "Each of the commits" : "The commit"} ${listed(named)} ${does}.`,
    remedy:
      fault === "fixups"
        ? `Comment \`/rebase autosquash\`, or run \`git rebase -i --autosquash ${from}\` and force-push.`
        : `Run \`git rebase -i ${from}\`, ${instead}, and force-push.`,
  };
  return [ofTitle || [], ofCommits || []].flat();
}

function signOffProblems(unsigned: CommitSummary[], { contents }: PullState): Problem[] {
  if (unsigned.length === 0) return [];
  const names = listed(unsigned.map(shown));
  return [
    {
      cause: `${unsigned.length > 1 ? `The commits ${names} have` : `The commit ${names} has`} no \`Signed-off-by\` line.`,
      remedy: `If you can certify the work, run \`git rebase --signoff ${shortSha(contents.comparison.mergeBase)}\` and force-push.`,
      link: { label: "What you certify", url: "https://developercertificate.org/" },
    },
  ];
}

export function commitRules(state: PullState, seen: SeenCommits): Contribution | undefined {
  if (!seen) return undefined;
  if ("doubts" in seen) return { blockers: seen.doubts, requeueInMs: seen.requeueInMs };
  const { pull, app, config } = state;
  const { refuse, signOff } = config.commits;
  if (seen.commits.length > MAX_COMMITS) {
    const cause = `It has more than ${MAX_COMMITS} commits, which is more than Slipway checks.`;
    return { blockers: [{ cause, remedy: "Split it, or squash some of them." }] };
  }
  // What Slipway backports has been merged already, and isn't Slipway's to reword or certify.
  const commits = seen.commits.filter(({ isCherryPick }) => !(isCherryPick && pull.author === app.login));
  const invalid = [...new Set(refuse)].flatMap((fault) => faultProblems(fault, commits, state));
  const unsigned = commits.filter(({ sha, lacksSignOff }) => signOff && lacksSignOff && !seen.exempt.includes(sha));
  const mirrored = {
    ...(refuse.length > 0 && { [INVALID_MESSAGE_LABEL]: invalid.length > 0 }),
    ...(signOff && { [SIGNED_OFF_LABEL]: unsigned.length === 0, [NOT_SIGNED_OFF_LABEL]: unsigned.length > 0 }),
  };
  return {
    blockers: [...invalid, ...signOffProblems(unsigned, state)].map(forTheAuthor),
    labels: { mirrored },
    explainsLabels: true,
  };
}
