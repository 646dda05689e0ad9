// A pull request's place in the merge queue: what its own lane has established, and what the queue tells it back.
import { hasName } from "../../text/patterns.ts";
import type { Assessment, Facts } from "../assess.ts";
import type { MergeMethod } from "../facts.ts";
import { sourceOf } from "../merge-message.ts";
import { atLeast, roleOf } from "../roles.ts";
import { hasPassed, secondsTaken } from "../runs.ts";
import type { Entry } from "./types.ts";

/** One of Slipway's runs that passed on that very tree. */
export interface Proof {
  check: string;
  tree: string;
  /** The pull request whose own run it was. Without it, an earlier candidate's. */
  number?: number;
}

/** Exists only while nothing blocks the pull request and its merge is wanted. A stored format. */
export interface Ticket extends Entry {
  number: number;
  head: string;
  baseBranch: string;
  method: MergeMethod;
  title: string;
  /** As in GitHub's own merge commits: `owner/branch`. */
  source: string;
  isPublic: boolean;
  authorCanWrite: boolean;
  proofs: Proof[];
  /** Other CI's checks that passed on the head. */
  passedChecks: string[];
  /** Those that gave it a result and weren't skipped. */
  ranChecks?: string[];
  /** Of its longest run, for an estimate until candidates have been timed. */
  seconds: number;
}

export interface QueueView {
  state: "queued";
  place: number;
  companions: number[];
  testing: boolean;
  /** It conflicts with a pull request ahead of it in these. */
  conflicts?: string[] | undefined;
  /** Other CI's checks that its candidate should have heard from by now. */
  silent?: string[] | undefined;
  minutes?: number | undefined;
  freeze?: Freeze | undefined;
}

export type QueueStanding = QueueView | { state: "joining" | "landed" };

/** A stored format. The later of a freeze and a thaw stands, in GitHub's order. */
export interface Freeze {
  frozen: boolean;
  at: number;
  id: number;
  /** Absent when Slipway halted the queue itself. */
  by?: string;
  reason?: string;
}

/** What is remembered of the last ticket, so that a passing blocker doesn't send it to the back of the line. */
export type Turn = Pick<Ticket, "head" | "baseBranch" | "method" | "since">;

/** A ticket keeps its key for as long as it stands without a break. */
export function ticketFor(
  facts: Facts,
  { checks, merge }: Assessment,
  { ticket: standing, turn: before }: { ticket?: Ticket | undefined; turn?: Turn | undefined },
  nowMs: number,
): Ticket | undefined {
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
    ...{ key: (isSame && standing?.key) || `${number}-${nowMs}`, since, number, head, baseBranch, method, title },
    priority: hasName(pull.labels, config.merge.queue.priorityLabel),
    lands: method === "merge" ? "together" : "singly",
    source: sourceOf(pull),
    isPublic: pull.baseRepo.isPublic,
    authorCanWrite: atLeast(roleOf(roles, pull.author), "write"),
    // A job that names the queue may do more there.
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
