// What a feature is. `jobs/features.ts` lists them, and docs/contributing/architecture.md says when each hook is called.

import type { Mirror } from "../../git/mirror.ts";
import type { CommitChecks } from "../../github/checks.ts";
import type { readOpenAtHead } from "../../github/earlier-checks.ts";
import type { RepoApi } from "../../github/repo.ts";
import type { Problem } from "../../lib/problem.ts";
import type { Proposal } from "../../policy/checks/other-bases.ts";
import type { CheckReport } from "../../policy/checks/own-checks.ts";
import type {
  AnyCommand,
  CommandContext,
  CommandSpec,
  Task,
  TaskRules,
  ThreadContext,
} from "../../policy/commands/command.ts";
import type { Comment, Topic } from "../../policy/comment.ts";
import type { Contribution } from "../../policy/gate.ts";
import type { InboxEvent, PendingTask } from "../../store/pull-record.ts";
import type { AssessedState, PullState, RecordPatch, ThreadState } from "./plan/state.ts";
import type { ReconcileContext } from "./services.ts";

/** For `observe`. Its client of GitHub refuses to write. */
export interface Reader
  extends Pick<ReconcileContext, "ref" | "log" | "configSchema" | "pulls" | "repos" | "mergeQueues" | "flakes"> {
  api: RepoApi;
  mirror: Mirror;
  /** The head's checks, read once for each observation. */
  checks(): Promise<CommitChecks>;
  /** The pull requests from the same branch, and these twins, read once too. */
  proposals(twins: number[]): Promise<Proposal[]>;
  /** The recently changed open pull requests with the same head, read once too. */
  openAtHead(): ReturnType<typeof readOpenAtHead>;
}

/** For tasks that also run on issues. */
export interface ThreadWriter {
  api: RepoApi;
}

/** For tasks and effects, which only `apply` runs. */
export interface Writer extends Reader, Pick<ReconcileContext, "lease" | "storage" | "workQueues" | "enqueue"> {
  /** Saves a patch at once, so that a crash can't lose track of a write that is about to be made or was just made. */
  checkpoint(patch: RecordPatch): Promise<void>;
}

export interface Result {
  patch?: RecordPatch;
  /** The write has outdated the observation. "now" also holds back later tasks until the next observation. */
  reread?: "now" | "later";
  requeueInMs?: number;
}

export interface TaskResult extends Omit<Result, "requeueInMs"> {
  /** The command has partly failed. A command that fails entirely throws a ProblemError. */
  problems?: Problem[];
}

export interface TaskHandler<T extends Task = Task, Io = Writer, State = PullState> extends TaskRules<T> {
  /** Must be idempotent, since a crash can come before the task is removed from the record. */
  run(io: Io, state: State, task: T, pending: PendingTask): Promise<TaskResult | undefined> | TaskResult | undefined;
}

/** A command that leaves tasks has a handler for each type of them, or doesn't compile. */
type WithTasks<T extends Task, Io, State> = [T] extends [never]
  ? { tasks?: undefined }
  : { tasks: { [Type in T["type"]]: TaskHandler<Extract<T, { type: Type }>, Io, State> } };

export type Command<T extends Task = never> = CommandSpec<CommandContext, T> & WithTasks<T, Writer, PullState>;

/** A command that works on issues too. */
export type ThreadCommand<T extends Task> = CommandSpec<ThreadContext, T> &
  WithTasks<T, ThreadWriter, ThreadState> & { onIssues: true };

/** A planned write other than a comment, a label or a check. It isn't stored, but planned again until it is done. */
export interface Effect {
  type: string;
}

export interface PlannedComment {
  topic: Topic;
  /** Undefined deletes the comment. */
  comment: Comment | undefined;
  /** The comment may say that something shown is no longer true, so it goes ahead of the other comments. */
  isAlert?: true;
  /** Saved once the comment is out. */
  after?: RecordPatch;
}

export interface FeaturePlan<E extends Effect = never> {
  /** Saved before anything is written. */
  patch?: RecordPatch;
  checks?: CheckReport[];
  comments?: PlannedComment[];
  effects?: E[];
  /** Replaces "Ready to merge" in the gate and the status comment. */
  progress?: { title: string; text: string; isFrozen: boolean } | undefined;
  /** The patch or the effects change the gate, so no comment is written until the next observation. */
  interrupts?: true;
  /** Saved once every write is out. */
  settled?: RecordPatch;
  requeueInMs?: number;
}

/** `Seen` is what its `observe` gives to its `gate` and `plan`. Every hook but `observe` and `effects` is pure. */
export interface Feature<Seen = undefined, E extends Effect = never> {
  /** In the order in which help lists them. */
  commands: AnyCommand[];
  /** Takes in new inbox events, ahead of new commands. */
  beforeCommands?(state: PullState, news: { events: InboxEvent[]; wasRetargeted: boolean }): RecordPatch | undefined;
  /** Reacts to the updated command log, for example by setting another controller's spec. */
  afterCommands?(state: PullState): RecordPatch | undefined;
  /** Reads what `PullState` lacks about an open pull request. */
  observe?(io: Reader, state: PullState): Promise<Seen>;
  gate?(state: PullState, seen: Seen): Contribution | undefined;
  plan?(state: AssessedState, seen: Seen): FeaturePlan<E>;
  planClosed?(state: PullState): FeaturePlan<E>;
  effects?: { [Type in E["type"]]: EffectHandler<Extract<E, { type: Type }>>["run"] };
}

interface EffectHandler<E extends Effect = Effect> {
  run(io: Writer, state: PullState, effect: E): Promise<Result | undefined>;
}

export type AnyFeature = Omit<Feature<unknown, Effect>, "effects"> & { effects?: Record<string, EffectHandler["run"]> };
