import { pageUrl } from "../../../config/page-urls.ts";
import type { Settings } from "../../../config/settings.ts";
import type { RepoApi } from "../../../github/repo.ts";
import type { BaseBranch } from "../../../github/repository.ts";
import type { Thread } from "../../../github/thread.ts";
import type { Problem } from "../../../lib/problem.ts";
import type { PullRef } from "../../../lib/pull-ref.ts";
import type { Assessment, GateInputs } from "../../../policy/assess.ts";
import type { OwnCheck } from "../../../policy/checks/own-checks.ts";
import { type Action, type Origin, withAction } from "../../../policy/command-log.ts";
import type { Comparison, WorkflowRun } from "../../../policy/facts.ts";
import type { Ownership } from "../../../policy/owners/types.ts";
import { type Reply, withReply } from "../../../policy/replies.ts";
import { wasOtherBots } from "../../../policy/shadow.ts";
import type { PullSnapshot, ThreadSnapshot } from "../../../policy/snapshot.ts";
import type { PullRecord, ReviewResult, RunResults } from "../../../store/pull-record.ts";
import type { StagingStatus } from "../../../store/staging.ts";

/** What git says of the pull request. */
export interface Contents {
  comparison: Comparison;
  proposedConfigProblems: Problem[] | undefined;
  doubts: Problem[];
  /** To be thrown once the doubt is shown, so that the reconcile is retried. */
  error?: unknown;
  /** No event says that the disk has room again, so the pull request is requeued. */
  lacksRoom?: boolean;
}

export const stagingTrouble = (status: StagingStatus | undefined): number | undefined =>
  status?.phase === "ready" ? status.trouble?.sinceMs : undefined;

/** One observation of an issue or a pull request: all the inputs of a plan. */
export interface ThreadState extends ThreadSnapshot {
  ref: PullRef;
  /** Slipway's own identity on GitHub. */
  app: RepoApi["app"];
  settings: Settings;
  thread: Thread;
  existingLabels: string[];
  record: Readonly<PullRecord>;
  /** The last reconcile threw or was killed, so some of its writes may be out already. */
  isResumed: boolean;
}

export interface PullState extends ThreadState, PullSnapshot {
  /** Undefined once the branch is deleted or the pull request closed. */
  base: BaseBranch | undefined;
  contents: Contents;
  /** Undefined where approval by owners is off. */
  ownership: Ownership | undefined;
  /** A merge will rest on this observation, so none of it may come from a cache. */
  isConfirming: boolean;
  runResults: RunResults;
  reviewResult: ReviewResult | undefined;
  stagingStatus: StagingStatus | undefined;
}

/** An open pull request, once the gate has been worked out. */
export interface AssessedState extends PullState, GateInputs {
  assessment: Assessment;
  /** Slipway's check runs on the head. */
  own: OwnCheck[];
  workflowRuns: WorkflowRun[];
}

export const urlOf = ({ settings, pull }: PullState, path: string): string | undefined =>
  pageUrl(settings, path, pull.baseRepo.isPublic);

/** The pull request ended before its repository left shadow mode, so what follows a merge was the other bot's to do. */
export const endedInShadow = ({ record, pull }: Pick<PullState, "record" | "pull">): boolean =>
  pull.closedAt !== undefined && wasOtherBots(record.shadow, pull.closedAt);

/** The fields to replace. Nothing changes a record in place: plans and tasks return patches, and `apply` saves them. */
export type RecordPatch = Partial<PullRecord>;

type WithRecord = Pick<ThreadState, "record">;

export const patched = <State extends WithRecord>(state: State, patch: RecordPatch | undefined): State =>
  patch ? { ...state, record: { ...state.record, ...patch } } : state;

/** Joins the patches of several steps. Each step sees the earlier steps' patches. */
export function inTurn<State extends WithRecord>(
  state: State,
  ...steps: ((state: State) => RecordPatch | undefined)[]
): RecordPatch {
  const patch: RecordPatch = {};
  for (const step of steps) Object.assign(patch, step(patched(state, patch)));
  return patch;
}

export const addAction = ({ record }: WithRecord, origin: Origin, action: Action): RecordPatch => ({
  ledger: withAction(record.ledger, origin, action),
});

/** Adds a reply, once for each key, to the comment that refusals share. */
export const addReply = ({ record, subject }: ThreadState, reply: Omit<Reply, "head">): RecordPatch => ({
  replies: withReply(record.replies, { ...reply, head: subject.head }),
});

/** The origin of a command log entry that no person typed. */
export const eventAt = (at: number, id = 0, author = ""): Origin => ({ kind: "event", id, at, author });
