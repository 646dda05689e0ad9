import { CONFIG_PATH } from "../../../config/location.ts";
import { ProblemError } from "../../../lib/problem.ts";
import { hasName, sameName } from "../../../lib/text/patterns.ts";
import { quoted } from "../../../lib/text/words.ts";
import { type CommandContext, isCancel, readArguments, refusal } from "../../../policy/commands/command.ts";
import { LGTM } from "../../../policy/commands/permissions.ts";
import type { Command } from "../../shared/feature.ts";
import { requestOwnersReviews } from "../request-reviews.ts";
import { type Assign, assign } from "./people.ts";

export const lgtm: Command<Assign> = {
  ...LGTM,
  syntax: "[cancel|SHA]",
  aliases: { "remove-lgtm": "cancel" },
  summary: "Says that this version looks good. An approving review does the same.",
  who: (role, { approval }) =>
    `${approval.readersVote ? "any collaborator" : role}, or anyone in OWNERS for a changed file; never the author`,
  // The author is exempt in order to get the real reason for the refusal, or to cancel.
  exempts: ({ isAuthor, isOwner, isIn }) => isAuthor || isOwner || isIn("voters"),
  worksWithoutConfig: true,
  decide({ isAuthor, speaker, commandState, reviewId, consent, covers, hasOwners, pull }, args) {
    if (isCancel(args)) {
      // A voter's cancel withdraws only their own vote. Anyone else's cancel withdraws every vote.
      const hasVoted = commandState.lgtms.some((vote) => sameName(vote.author, speaker) && covers(vote));
      return [{ action: { type: "lgtm-cancel", everyone: !hasVoted } }];
    }
    if (isAuthor) throw refusal("You can't `/lgtm` your own pull request.", "Ask a reviewer to.");
    const { sha } = readArguments(lgtm, args, ["no-issue"], true);
    const vote = { action: { type: "lgtm", sha: consent(sha), reviewId } } as const;
    // As in Prow, a vote in a repository with OWNERS also assigns the voter.
    if (!hasOwners || hasName(pull.assignees, speaker)) return [vote];
    return [vote, { task: { type: "assign", logins: [speaker], undo: false, incidental: true } }];
  },
  tasks: assign.tasks,
};

const withoutOwners: NonNullable<Command["unavailable"]> = ({ config, hasOwners }) => {
  if (hasOwners) return undefined;
  return config.approval.owners === "off"
    ? {
        cause: "This repository has turned approval by owners off.",
        remedy: `Its maintainers can change \`approval.owners\` in ${quoted(CONFIG_PATH)}.`,
      }
    : {
        cause: "The base branch has no OWNERS files.",
        remedy: "Use `/lgtm` for a review, or merge an OWNERS file first.",
      };
};

/** Approval outlives pushes, so a push that raced the comment only loses approval of edits that need a known commit. */
function approvedHead({ config, consent }: CommandContext, sha: string | undefined, word?: string): string | undefined {
  try {
    return consent(sha, word);
  } catch (error) {
    if (error instanceof ProblemError && !sha && !config.approval.strict) return undefined;
    throw error;
  }
}

export const approve: Command = {
  name: "approve",
  syntax: "[cancel|no-issue|SHA]",
  aliases: { "remove-approve": "cancel" },
  summary: "Approves the changed files that you own.",
  role: "anyone",
  who: (role) => (role === "anyone" ? "the files' approvers" : `the files' approvers, ${role}`),
  unavailable: withoutOwners,
  worksWithoutConfig: true,
  decide(context, args) {
    // As in Prow, a remark may follow, and "cancel" anywhere in it withdraws.
    if (/cancel/i.test(args)) return [{ action: { type: "approve-cancel" } }];
    const known = args.split(/\s+/).filter((word) => /^(no-issue|`?[0-9a-f]{7,64}`?)$/i.test(word));
    const { word, sha } = readArguments(approve, known.join(" "), ["no-issue"], true);
    const { reviewId } = context;
    return [
      { action: { type: "approve", sha: approvedHead(context, sha, word), noIssue: word !== undefined, reviewId } },
    ];
  },
};

export const autoCc: Command<{ type: "auto-cc" }> = {
  name: "auto-cc",
  syntax: "",
  summary: "Requests reviews from owners of the changed files.",
  role: "anyone",
  unavailable: withoutOwners,
  decide(_context, args) {
    readArguments(autoCc, args, []);
    return [{ task: { type: "auto-cc" } }];
  },
  tasks: {
    "auto-cc": {
      async run(io, state) {
        if (state.ownership) await requestOwnersReviews(io, state, Math.max(1, state.config.approval.requestReviewers));
      },
    },
  },
};
