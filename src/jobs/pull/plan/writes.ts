// A plan is a value: the writes to make, and what comes next. `schedule` alone says in which order they go out.

import type { AnyFeature, Effect, FeaturePlan, PlannedComment } from "../../../features/shared/feature.ts";
import { type AssessedState, type PullState, patched, type RecordPatch } from "../../../features/shared/plan/state.ts";
import { type Worth, worthier } from "../../../policy/allowance.ts";
import type { Assessment } from "../../../policy/assess.ts";
import { type CheckReport, GATE_CHECK, type OwnCheck } from "../../../policy/checks/own-checks.ts";
import type { LabelDefinition } from "../../../policy/labels.ts";
import type { CommandRecord, PullHistory } from "../../../policy/overview.ts";
import type { GateMemory } from "../../../store/pull-record.ts";
import type { Digest, GreenGate } from "../../../store/repos.ts";
import type { Judged } from "../../thread/plan/commands.ts";

export type Write = (
  | { type: "record"; patch: RecordPatch; judged?: Judged[]; unanswered?: CommandRecord[] }
  /** Updates the index in which webhooks and twins find the pull request, and its record's expiry. */
  | { type: "index" }
  | { type: "history"; before: PullHistory | undefined; history: PullHistory }
  /** Takes a green gate off a commit that is no longer the head of an open pull request. */
  | { type: "leave-head"; gate: GateMemory }
  | { type: "close-gate"; own: OwnCheck[]; report: CheckReport }
  /** `roles` is set when the gate is about to turn green, and holds the roles that it depends on. */
  | { type: "mark-gate"; isClear: boolean; roles: GreenGate["roles"] | undefined }
  | { type: "merge-group"; sha: string; reports: CheckReport[] }
  | { type: "reactions" }
  | { type: "tasks" }
  | ({ type: "merge" } & NonNullable<Assessment["merge"]>)
  /** The replies and the help that wait in the record. */
  | { type: "answers"; followsEffects?: true }
  | ({ type: "comment" } & PlannedComment)
  | { type: "labels"; definitions: LabelDefinition[]; add: string[]; remove: string[] }
  /** Written in the order of `reports`. A green gate is last, so that it never shows beside a stale check. */
  | { type: "checks"; own: OwnCheck[]; reports: CheckReport[]; hasTwins: boolean; precedesMerge?: boolean }
  /** The checks that are `reported` stay. */
  | { type: "cancel-checks"; reported: string[] }
  | { type: "effect"; feature: AnyFeature; effect: Effect }
  | { type: "settle"; patch: RecordPatch }
  | { type: "digest"; digest: Omit<Digest, "head" | "shape" | "until"> }
) & {
  /** Saved once the write is out. */
  after?: RecordPatch;
  /** The least that it is worth, whatever its type. */
  worth?: Worth;
};

export type Next =
  | { do: "reread" }
  /** Observe everything again, and merge if nothing has changed. */
  | { do: "confirm"; state: AssessedState }
  /** The merge queue may land the entry of that key. */
  | { do: "land"; key: string; own: OwnCheck[] }
  | { do: "throw"; error: unknown }
  | { do: "finish"; requeueInMs?: number };

export interface Plan {
  writes: Write[];
  next: Next;
}

/** Each stage starts once the previous stage has succeeded. */
const WRITE_ORDER = [
  // Save first, so that a crash can't make Slipway forget something that it has shown or done.
  "record",
  "index",
  "history",
  // GitHub's merge button trusts a green gate, so closing the gate precedes every other write to GitHub.
  "leave-head",
  "close-gate",
  // Before a gate turns green and after it has closed, so that `mayBeGreen` is never wrongly false.
  "mark-gate",
  "merge-group",
  "commands",
  "merge",
  "answers",
  "alerts",
  "status",
  "comment",
  "cancel-checks",
  "checks",
  "effect",
  "late-answers",
  // Last, since these stages record that every other write has succeeded.
  "settle",
  "digest",
] as const;

type Stage = (typeof WRITE_ORDER)[number];

/** Somebody is waiting for these stages, so the writes within each run concurrently. */
const CONCURRENT: Stage[] = ["commands", "status"];

function stageOf(write: Write): Stage {
  switch (write.type) {
    case "reactions":
    case "tasks":
      return "commands";
    case "answers":
      return write.followsEffects ? "late-answers" : "answers";
    case "comment":
      return write.isAlert ? "alerts" : write.topic === "status" ? "status" : "comment";
    case "labels":
      return "status";
    case "checks":
      return write.precedesMerge ? "status" : "checks";
    default:
      return write.type;
  }
}

/** `usual` is `command` while a command's effects have yet to show. Undefined for a write that stays in Redis. */
export function worthOf(write: Write, usual: Worth): Worth | undefined {
  switch (write.type) {
    case "leave-head":
    case "close-gate":
      return "retraction";
    case "reactions":
    case "tasks":
    case "answers":
      return "command";
    case "merge":
      return "merge";
    case "merge-group":
      return write.reports.some(({ name, state }) => name === GATE_CHECK && state !== "success")
        ? "retraction"
        : "merge";
    case "comment":
    case "labels":
      if (write.type === "comment" && write.topic !== "status") return worthier(usual, write.worth);
      return usual === "command" ? usual : (write.worth ?? "cosmetic");
    case "cancel-checks":
      return write.worth ?? "cosmetic";
    case "checks":
      // One command can start any number of jobs, so only the gate is among its effects.
      if (write.reports.some(({ name }) => name === GATE_CHECK)) return worthier(usual, write.worth);
      return write.worth ?? "result";
    case "effect":
      return worthier(usual, write.worth);
    default:
      return undefined;
  }
}

/** Gives the writes in batches, to be made one batch after another. */
export const schedule = (writes: Write[]): Write[][] =>
  WRITE_ORDER.flatMap((stage) => {
    const due = writes.filter((write) => stageOf(write) === stage);
    return CONCURRENT.includes(stage) && due.length > 0 ? [due] : due.map((write) => [write]);
  });

export function soonest(...delays: (number | undefined)[]): number | undefined {
  const set = delays.filter((delay) => delay !== undefined);
  return set.length > 0 ? Math.min(...set) : undefined;
}

export type WriteOf<Type extends Write["type"]> = Extract<Write, { type: Type }>;

/** The features' plans as one. */
interface JointPlan extends Pick<FeaturePlan, "progress" | "requeueInMs"> {
  patch: RecordPatch;
  settled: RecordPatch;
  checks: CheckReport[];
  /** The features' comments and effects, or only the effects of the features that interrupt. */
  writes: Write[];
  isInterrupted: boolean;
}

/** Each planner sees the patches of the planners before it. */
export function joinPlans<State extends PullState>(
  state: State,
  planners: { feature: AnyFeature; plan(state: State): FeaturePlan<Effect> | undefined }[],
): JointPlan {
  let patch: RecordPatch = {};
  const plans = planners.map(({ feature, plan }) => {
    const planned = plan(patched(state, patch));
    patch = { ...patch, ...planned?.patch };
    return { ...planned, feature };
  });
  const interrupting = plans.filter(({ interrupts }) => interrupts);
  const isInterrupted = interrupting.length > 0;
  const comments = isInterrupted ? [] : plans.flatMap((plan) => plan.comments ?? []);
  return {
    patch,
    isInterrupted,
    settled: Object.assign({}, ...plans.map(({ settled }) => settled)),
    checks: plans.flatMap((plan) => plan.checks ?? []),
    writes: [
      ...comments.map((comment): Write => ({ type: "comment", ...comment })),
      ...(isInterrupted ? interrupting : plans).flatMap(({ feature, effects = [] }) =>
        effects.map((effect): Write => ({ type: "effect", feature, effect })),
      ),
    ],
    progress: plans.find(({ progress }) => progress)?.progress,
    requeueInMs: soonest(...plans.map(({ requeueInMs }) => requeueInMs)),
  };
}
