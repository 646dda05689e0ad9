import type { Demand } from "../../../github/branch-rules.ts";
import type { Parent } from "../../../github/repository.ts";
import type { Problem } from "../../../lib/problem.ts";
import { quoted, shortSha } from "../../../lib/text/words.ts";
import { certainLapse } from "../../../policy/assess.ts";
import { commandStateOf, keyOf } from "../../../policy/command-log.ts";
import type { Contribution } from "../../../policy/gate.ts";
import { addAction, addReply, eventAt, type PullState, type RecordPatch } from "../../shared/plan/state.ts";
import { classicReviewProblems, type RuleFacts, rulesetProblems } from "./branch-rules.ts";

/** The rules of the base branch that Slipway bypasses, and so must enforce itself. */
export interface BypassedRules {
  rulesets: { name: string; demands: Demand[] }[];
  queuesPastClassic: boolean;
  facts: RuleFacts;
}

export interface SeenBase {
  /** The pull requests whose head the base branch is. */
  parents: Parent[];
  bypassed: BypassedRules | undefined;
}

/** No webhook that the App gets says that a conversation was resolved. */
const THREADS_AGAIN_MS = 60_000;

export function baseBranchGate({ pull, base, record }: PullState, { parents, bypassed }: SeenBase): Contribution {
  const finished = base ? finishedBaseProblems(pull.baseBranch, base.tip, parents) : [];
  const restsOnBaseTip = parents.some(({ state }) => state === "merged");
  if (!bypassed) return { blockers: finished, restsOnBaseTip };
  const { rulesets, queuesPastClassic, facts } = bypassed;
  return {
    blockers: [
      ...finished,
      ...rulesets.flatMap(({ name, demands }) => rulesetProblems(name, demands, facts)),
      ...(queuesPastClassic ? classicReviewProblems(facts.reviewDecision) : []),
    ],
    restsOnBaseTip,
    requeueInMs: facts.unresolvedThreads && commandStateOf(record.ledger).merge ? THREADS_AGAIN_MS : undefined,
  };
}

export function cancelLapsedMerge(state: PullState): RecordPatch | undefined {
  const { merge: request } = commandStateOf(state.record.ledger);
  const reason = request && state.base && certainLapse(state, request);
  if (!request || !reason) return undefined;
  const problem = {
    cause: `Your request to merge \`${shortSha(request.sha)}\` is cancelled, because ${reason}.`,
    remedy: "Look at the pull request as it is now, then comment `/merge` again.",
  };
  return {
    ...addAction(state, eventAt(request.at), { type: "merge-cancel" }),
    ...addReply(state, { key: `${keyOf(request)}.lapsed`, to: request.author, typed: "/merge", problems: [problem] }),
  };
}

export function finishedBaseProblems(branch: string, tip: string, parents: Parent[]): Problem[] {
  const merged = parents.find(({ state, head }) => state === "merged" && head === tip);
  if (!merged || parents.some(({ state }) => state === "open")) return [];
  return [
    {
      cause: `Its base, ${quoted(branch)}, is finished: pull request ${merged.number} merged it into ${quoted(merged.baseBranch)}.`,
      remedy: `Change the base to ${quoted(merged.baseBranch)}. If ${quoted(branch)} lives on, protect it from deletion.`,
    },
  ];
}
