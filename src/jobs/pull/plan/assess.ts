// Works out the gate of an open pull request from its own facts, the features' contributions and its twins.

import type { AnyFeature } from "../../../features/shared/feature.ts";
import { planChecks, type SeenChecks } from "../../../features/shared/plan/check-facts.ts";
import { queueTakesSecrets } from "../../../features/shared/plan/run-specs.ts";
import { type AssessedState, type PullState, patched } from "../../../features/shared/plan/state.ts";
import { untilLookingForRoom } from "../../../lib/outage.ts";
import type { Problem } from "../../../lib/problem.ts";
import { problemText } from "../../../lib/text/markdown.ts";
import { listed } from "../../../lib/text/words.ts";
import { type Assessment, assess, awaitingProof } from "../../../policy/assess.ts";
import { GATE_CHECK } from "../../../policy/checks/own-checks.ts";
import { commandStateOf } from "../../../policy/command-log.ts";
import { unliftedHolds } from "../../../policy/commands/unlifted-holds.ts";
import type { PullHistory } from "../../../policy/overview.ts";
import type { MissedCommands } from "../../thread/plan/inbox.ts";
import { soonest } from "./writes.ts";

const UNINDEXED_TWIN_MS = 10_000;

export interface Status {
  state: PullState;
  checks: SeenChecks;
  twins: Twin[];
  history: PullHistory | undefined;
  /** Each feature, with the result of its `observe`. */
  features: { feature: AnyFeature; seen: unknown }[];
}

export function assessPull({ state: observed, checks, twins, features }: Status, missed: MissedCommands) {
  const { pull, record, thread, contents } = observed;
  const { facts, patch } = planChecks(observed, checks);
  const contributions = features.flatMap(({ feature, seen }) => feature.gate?.(observed, seen) ?? []);
  const inputs = {
    ...patched(observed, patch),
    ...facts,
    comparison: contents.comparison,
    proposedConfigProblems: contents.proposedConfigProblems,
    doubts: [...contents.doubts, ...missed.doubts, ...unliftedHolds(missed.history, record.ledger, observed)],
    commandState: commandStateOf(record.ledger),
    recordedSince: record.since,
    reviews: thread.reviews,
    labelMemory: record.labels,
    queueTakesSecrets: queueTakesSecrets(observed),
    approval: contributions.find(({ isApproval }) => isApproval),
    contributions: contributions.filter(({ isApproval }) => !isApproval),
  };
  const alone = assess(inputs);
  const isClear = alone.blockers.length === 0;
  const shared = isClear ? sharedGate(twins, facts.requiredChecks.includes(GATE_CHECK)) : undefined;
  const refusal = record.refusal?.head === pull.head ? record.refusal : undefined;
  const assessment: Assessment = {
    ...alone,
    ...(shared?.blocks && {
      blockers: [shared.problem],
      steady: { problems: [shared.problem], toPass: [] },
      lacksOnlyChecks: false,
    }),
    ...(shared && !shared.blocks && { sections: [problemText(shared.problem), ...alone.sections] }),
    refusal: refusal?.reason,
  };
  const state: AssessedState = { ...inputs, assessment, own: checks.own, workflowRuns: checks.workflowRuns };
  const awaiting = awaitingProof(inputs);
  const needsRoom = contents.lacksRoom || awaiting.merge || awaiting.votes;
  return {
    state,
    patch: { ...patch, refusal },
    /** Nothing blocks the pull request, apart from any twins. */
    isClear,
    /** Set when a twin keeps the gate from showing green. */
    twin: shared?.problem,
    requeueInMs: soonest(
      checks.requeueInMs,
      twins.some(({ isIndexed }) => !isIndexed) ? UNINDEXED_TWIN_MS : undefined,
      needsRoom ? untilLookingForRoom(observed.settings) : undefined,
      ...contributions.map((each) => each.requeueInMs),
    ),
  };
}

// Twins are pull requests that share a head. GitHub keeps checks by commit, so one green gate shows on them all.

export interface Twin {
  number: number;
  isClear: boolean;
  /** Otherwise nothing enqueues this pull request when the twin closes. */
  isIndexed: boolean;
  /** The twin is on hold for the same base, where merging the commit would merge the twin too. */
  isHeldHere: boolean;
}

interface SharedGate {
  problem: Problem;
  /** When false, Slipway can merge without showing a green gate. */
  blocks: boolean;
}

/** Undefined when no twin keeps the gate closed. */
function sharedGate(twins: Twin[], gateIsRequired: boolean): SharedGate | undefined {
  const blocked = twins.filter(({ isClear }) => !isClear);
  if (blocked.length === 0) return undefined;
  const names = listed(blocked.map(({ number }) => `pull request ${number}`));
  return {
    problem: {
      cause: `Its head is also that of ${names}, which can't be merged yet, and GitHub gives them one gate.`,
      remedy: "Close or clear the other, or push a commit to one of them.",
    },
    blocks: gateIsRequired || blocked.some(({ isHeldHere }) => isHeldHere),
  };
}
