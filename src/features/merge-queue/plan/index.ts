// A pull request's side of the merge queue: the entry that its own controller writes, and the position that it shows.

import { atLeast, roleOf } from "../../../config/roles.ts";
import type { Problem } from "../../../lib/problem.ts";
import { code } from "../../../lib/text/markdown.ts";
import { hasName } from "../../../lib/text/patterns.ts";
import { shortSha } from "../../../lib/text/words.ts";
import type { Assessment, GateInputs } from "../../../policy/assess.ts";
import { commandStateOf } from "../../../policy/command-log.ts";
import { sourceOf } from "../../../policy/commit-messages.ts";
import { QUEUE_REPLY } from "../../../policy/replies.ts";
import { hasPassed, secondsTaken } from "../../../policy/runs/planner.ts";
import type { BranchRecord, MergeQueueEntry, Turn } from "../../../store/merge-queue-record.ts";
import type { InboxEvent } from "../../../store/pull-record.ts";
import type { FeaturePlan } from "../../shared/feature.ts";
import {
  type AssessedState,
  addAction,
  addReply,
  eventAt,
  inTurn,
  type PullState,
  type RecordPatch,
} from "../../shared/plan/state.ts";
import { conflictProblem, type QueuePosition, queueText, queueTitle } from "./wording.ts";

export interface SeenQueue {
  branch: BranchRecord | undefined;
  nowMs: number;
}

/** Ends the request to merge, which would otherwise put the same head straight back, and says why. */
function leave(state: PullState, key: string, problems: Problem[]): RecordPatch | undefined {
  const { record, pull } = state;
  const seenKey = `left-queue-${key}`;
  if (record.seen.includes(seenKey)) return undefined;
  const { merge: request } = commandStateOf(record.ledger);
  const origin = eventAt(request?.at ?? record.ledger.at(-1)?.at ?? 0);
  const to = request?.author ?? record.ledger.findLast(({ type }) => type === "merge")?.author ?? pull.author;
  return {
    seen: [...record.seen, seenKey],
    ...(record.ticket?.key === key && {
      ...addAction(state, origin, { type: "merge-cancel", ejected: record.ticket.head }),
      ticket: undefined,
      turn: undefined,
    }),
    ...addReply(state, { key: QUEUE_REPLY + key, to, typed: "/merge", problems }),
  };
}

export function takeEjections(state: PullState, { events }: { events: InboxEvent[] }): RecordPatch {
  const steps = events
    .filter((event) => event.type === "left-queue")
    .map((event) => (now: PullState) => leave(now, event.key, event.problems));
  return inTurn(state, ...steps);
}

/** The gate would block a conflict anyway, but an edited comment notifies nobody. */
export function leaveOnConflict(state: PullState): RecordPatch | undefined {
  const { pull } = state;
  const entry = state.record.ticket;
  const { conflicts } = state.contents.comparison;
  if (conflicts.length === 0 || entry?.head !== pull.head || entry.baseBranch !== pull.baseBranch) return undefined;
  return leave(state, entry.key, [conflictProblem(pull.baseBranch, conflicts)]);
}

export function planEntry(state: AssessedState, { branch, nowMs }: SeenQueue): FeaturePlan {
  const { assessment, record, pull } = state;
  const isUnblocked = assessment.blockers.length === 0 && record.active;
  const entry = isUnblocked ? queueEntryFor(state, assessment, record, nowMs) : undefined;
  if (!entry) return { patch: { ticket: undefined, turn: assessment.merge && record.turn } };

  const { key, head, baseBranch, method, since } = entry;
  const position: QueuePosition =
    branch?.done[key] === "landed" ? { state: "landed" } : (branch?.views[key] ?? { state: "joining" });
  return {
    patch: { ticket: entry, turn: { head, baseBranch, method, since } },
    progress: {
      title: queueTitle(position),
      text: queueText(code(shortSha(pull.head)), baseBranch, position),
      isFrozen: position.state === "queued" && position.freeze !== undefined,
    },
  };
}

/** A head that landed inside a candidate would otherwise show a gate that waits for ever. */
export const planClosedEntry = ({ pull, record: { ticket } }: PullState): FeaturePlan<{ type: "show-landed" }> =>
  pull.state === "merged" && ticket?.head === pull.head && ticket.lands === "together"
    ? { effects: [{ type: "show-landed" }] }
    : { patch: { ticket: undefined } };

/** An entry keeps its key for as long as it stays in the queue without a break. */
function queueEntryFor(
  facts: GateInputs,
  { checks, merge }: Assessment,
  { ticket: current, turn: before }: { ticket?: MergeQueueEntry; turn?: Turn },
  nowMs: number,
): MergeQueueEntry | undefined {
  const { pull, config, roles, runs } = facts;
  if (!config.merge.queue || !merge) return undefined;
  const { number, head, baseBranch, title } = pull;
  const { method } = merge;
  const isSame = before?.head === head && before.baseBranch === baseBranch && before.method === method;
  const since = isSame ? before.since : nowMs;
  const passed = runs.flatMap(({ definition, outcome }) =>
    outcome?.kind === "exited" && hasPassed(outcome) ? { definition, outcome } : [],
  );
  return {
    ...{ key: (isSame && current?.key) || `${number}-${nowMs}`, since, number, head, baseBranch, method, title },
    priority: hasName(pull.labels, config.merge.queue.priorityLabel),
    lands: method === "merge" ? "together" : "singly",
    source: sourceOf(pull),
    isPublic: pull.baseRepo.isPublic,
    authorCanWrite: atLeast(roleOf(roles, pull.author), "write"),
    // A job with the `queue` trigger may do more in the queue, so its pass on the head is no proof.
    proofs: passed.flatMap(({ definition: { check, triggers }, outcome: { tree } }) =>
      tree && !triggers.includes("queue") ? { check, tree, number } : [],
    ),
    passedChecks: checks.flatMap(({ name, external }) => (external?.state === "passed" ? name : [])),
    ranChecks: checks.flatMap(({ name, external }) =>
      external && external.state !== "pending" && !external.skipped ? name : [],
    ),
    seconds: Math.max(0, ...passed.map(({ outcome }) => secondsTaken(outcome))),
  };
}
