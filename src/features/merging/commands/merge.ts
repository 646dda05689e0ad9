import { MERGE_METHODS } from "../../../config/merge.ts";
import { unique } from "../../../lib/collections.ts";
import { ProblemError } from "../../../lib/problem.ts";
import { sameName } from "../../../lib/text/patterns.ts";
import { clip } from "../../../lib/text/words.ts";
import { type CommandContext, isCancel, readArguments } from "../../../policy/commands/command.ts";
import { HOLD, MERGE, roleAllows, UNHOLD } from "../../../policy/commands/permissions.ts";
import { HOLD_LABEL } from "../../../policy/labels.ts";
import { judgeMethod } from "../../../policy/merge-method.ts";
import type { Command } from "../../shared/feature.ts";

export const hold: Command = {
  ...HOLD,
  syntax: "[reason]",
  summary: "Stops the merge until `/unhold`.",
  worksWithoutConfig: true,
  decide: (_, reason) => [{ action: { type: "hold", reason: clip(reason, 200) } }],
};

const placedOne = ({ commandState, speaker }: CommandContext) =>
  commandState.holds.some(({ author }) => sameName(author, speaker));

export const unhold: Command<{ type: "release-hold-label" }> = {
  ...UNHOLD,
  syntax: "",
  aliases: { "remove-hold": "", "hold cancel": "" },
  summary: "Lifts a hold.",
  exempts: placedOne,
  worksWithoutConfig: true,
  decide({ role, config }) {
    const everyone = roleAllows(UNHOLD, config, role);
    const lifted = { action: { type: "unhold", everyone } } as const;
    // The label may have been added by hand, and then only this task takes it off.
    return everyone ? [lifted, { task: { type: "release-hold-label" } }] : [lifted];
  },
  tasks: {
    "release-hold-label": {
      // The hold is lifted already, so a closing that came between is no failure.
      worksWhenClosed: true,
      worksInShadow: true,
      run: (_, { record: { labels } }) => ({
        patch: { labels: { ...labels, placed: unique([...labels.placed, HOLD_LABEL]) } },
      }),
    },
  },
};

export const merge: Command = {
  ...MERGE,
  syntax: "[merge|squash|rebase|cancel] [SHA]",
  summary: "Merges as soon as nothing blocks it. Any push but a pure rebase cancels the request.",
  worksWithoutConfig: true,
  decide({ config, mergeMethods, mergedByGitHub, consent, pull }, args) {
    if (isCancel(args)) return [{ action: { type: "merge-cancel" } }];
    if (mergedByGitHub) throw new ProblemError(mergedByGitHub);
    const { word: method, sha } = readArguments(merge, args, MERGE_METHODS, true);
    // Labels can still change, so what is wrong with them is for the gate to say.
    const { method: chosen, isByLabel } = judgeMethod(method, method ? [] : pull.labels, config, mergeMethods);
    if (typeof chosen !== "string" && !isByLabel) throw new ProblemError(chosen);
    return [{ action: { type: "merge", sha: consent(sha, method), method } }];
  },
};
