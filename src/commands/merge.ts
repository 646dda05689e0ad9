import { MERGE_METHODS } from "../policy/facts.ts";
import { chooseMethod } from "../policy/gate.ts";
import { ProblemError } from "../problem.ts";
import { type Command, isCancel, readArguments } from "./declaration.ts";

export const merge: Command = {
  name: "merge",
  syntax: "[merge|squash|rebase|cancel] [SHA]",
  summary: "Merges as soon as nothing blocks it. Any push but a pure rebase cancels the request.",
  role: "write",
  worksWithoutConfig: true,
  decide({ config, mergeMethods, mergedByGitHub, consent }, args) {
    if (isCancel(args)) return [{ action: { type: "merge-cancel" } }];
    if (mergedByGitHub) throw new ProblemError(mergedByGitHub);
    const { word: method, sha } = readArguments(merge, args, MERGE_METHODS, true);
    const chosen = chooseMethod(method ?? config.merge.method, mergeMethods);
    if (typeof chosen !== "string") throw new ProblemError(chosen);
    return [{ action: { type: "merge", sha: consent(sha, method), method } }];
  },
};
