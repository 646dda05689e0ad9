import type { MergeMethod } from "../../config/merge.ts";
import type { Role } from "../../config/roles.ts";
import type { Config } from "../../config/schema.ts";
import { type Problem, ProblemError } from "../../lib/problem.ts";
import { sameName } from "../../lib/text/patterns.ts";
import { quoted } from "../../lib/text/words.ts";
import type { Action, CommandState } from "../command-log.ts";
import type { Pull, ShownReview, Subject } from "../facts.ts";
import type { Groups } from "../groups.ts";
import type { HeadObservation } from "../heads.ts";

/** Work on GitHub or in git that an accepted command leaves to be done. It is stored with the command. */
export interface Task {
  type: string;
  /** With this, the task is refused once that commit is no longer the head. */
  sha?: string;
}

export type Decision<T extends Task = Task> = { action: Action } | { task: T };

/** What must be known of a type of task without running it. */
export interface TaskRules<T extends Task = Task> {
  /** The task runs even if the thread has closed since the command. */
  worksWhenClosed?: true;
  /** The task only changes the record and starts no work, so shadow mode keeps it. */
  worksInShadow?: true;
  /** `/ok-to-test cancel` drops the task. */
  needsTrust?: true;
  /** The task only stops things, so it is accepted from an edited comment and past the rate limit. */
  holdsBack?(task: T): boolean;
  /** The task is done again when a restored record has forgotten its command. */
  isSafeToRepeat?(task: T): boolean;
  /** After a crash or a restore: the part of the task that no person has undone since. */
  remaining?(task: T, wasUndone: WasUndone): T | undefined;
}

/** The facts that decide which commands are enabled in a thread. */
export interface RepoRules {
  /** From the default branch; the defaults while that file is broken. */
  config: Config;
  /** Whether approval by OWNERS or CODEOWNERS applies. */
  hasOwners: boolean;
  /** Includes the labels that Slipway is about to create. */
  repoLabels: string[];
  isIssue: boolean;
}

export interface ThreadContext extends RepoRules {
  subject: Subject;
  speaker: string;
  role: Role;
  isAuthor: boolean;
  /** Whether the speaker is in that group. */
  isIn(group: keyof Groups): boolean;
  /** Whether the command was typed by its `undo` name. */
  undo: boolean;
}

export interface CommandContext extends ThreadContext {
  pull: Pull;
  /** Whether OWNERS names the speaker for some changed file. */
  isOwner: boolean;
  /** The state just before this command was typed. */
  commandState: CommandState;
  headIsTrusted: boolean;
  shownReview: ShownReview | undefined;
  /** When the command was typed. */
  at: number;
  /** Whether consent that was given earlier applies to the current head. */
  covers(consent: HeadObservation): boolean;
  mergeMethods: MergeMethod[];
  mergedByGitHub: Problem | undefined;
  /** Set when the command is in a review's text. */
  reviewId: number | undefined;
  /**
   * The head that the speaker consents to; refuses when that isn't the current one.
   * The refusal says what to type instead, which needs the `otherArgs` to mean the same.
   */
  consent(explicitSha?: string, otherArgs?: string): string;
}

/** All there is to know about one command. The greeting, `/help` and the configuration's schema are made from these. */
export interface CommandSpec<Context, T extends Task = Task> {
  name: string;
  /** The name that does the opposite, under the same role. */
  undo?: string;
  /** Shown after the name. */
  syntax: string;
  /** Other names, each with the arguments that it stands for. */
  aliases?: Record<string, string>;
  summary: string;
  /** The least role, unless the repository's `commands` says otherwise. */
  role: Role;
  /** The command whose setting applies when this one has none of its own. */
  governedBy?: string;
  /** Describes who may use the command, given the description of the least role. */
  who?(role: string, config: Config): string;
  /** Lets some people use the command without the role. */
  exempts?(context: Context, args: string): boolean;
  /** Until that key is set, the command is another bot's, and gets silence. */
  turnedOnBy?: { key: string; isSet(config: Config): boolean };
  issuesOnly?: true;
  /** Why the command has nothing to do in this repository. */
  unavailable?(repoRules: RepoRules): Problem | undefined;
  worksWhenClosed?: true;
  /** The command starts nothing by itself, so it works while the configuration is broken. */
  worksWithoutConfig?: true;
  /** Pure. Throws a ProblemError to refuse. */
  decide(context: Context, args: string): Decision<T>[];
}

export type AnyCommand = (
  | (CommandSpec<CommandContext> & { onIssues?: undefined })
  | (CommandSpec<ThreadContext> & { onIssues: true })
) & { tasks?: Record<string, TaskRules> };

type Usage = Pick<AnyCommand, "name" | "syntax">;

export const usageOf = ({ name, syntax }: Usage): string => `/${name} ${syntax}`.trim();

/** Reads at most one of `words` and, where `takesSha`, at most one SHA. Anything else is refused, never guessed at. */
export function readArguments<Word extends string>(
  command: Usage,
  args: string,
  words: readonly Word[],
  takesSha = false,
): { word?: Word; sha?: string } {
  const found: { word?: Word; sha?: string } = {};
  for (const given of args.toLowerCase().split(/\s+/).filter(Boolean)) {
    const word = words.find((each) => each === given);
    const sha = takesSha ? /^`?([0-9a-f]{7,64})`?$/.exec(given)?.[1] : undefined;
    if (word && !found.word) found.word = word;
    else if (sha && !found.sha) found.sha = sha;
    else {
      throw refusal(
        `Slipway doesn't understand ${quoted(given)} there.`,
        `Write ${quoted(usageOf(command))}, and put any remark on a line of its own.`,
      );
    }
  }
  return found;
}

/** On an issue, a bare `/help` may ask for a label instead. */
export const listingCommand = ({ config, isIssue }: RepoRules): string =>
  quoted(isIssue && config.labels.helpWanted ? "/help commands" : "/help");

export const isCancel = (args: string): boolean => /^cancel(\s|$)/i.test(args);

/** One name that may have spaces, and so may be typed in quotation marks. */
export const unquoted = (args: string): string => args.replace(/^(["`'])(.*)\1$/, "$2");

/** A list of names, with spaces or commas between them. */
export const wordsOf = (args: string): string[] => args.split(/[\s,]+/).filter(Boolean);

/** Spread into a command that the thread's author may use without the role. */
export const ALSO_THE_AUTHOR = {
  who: (role: string) => `the author, or ${role}`,
  exempts: ({ isAuthor }: ThreadContext) => isAuthor,
};

/** Spread into a command that pushes to the pull request's branch. */
export const ALSO_A_FORKS_AUTHOR = {
  who: (role: string) => `${role}, or the author of a fork's pull request`,
  // Anyone can open a pull request between two of this repository's branches, so that gives no right to rewrite one.
  exempts: ({ isAuthor, pull }: CommandContext) => isAuthor && pull.fromAnotherRepo,
};

// A task that a crash or a restore brings back may have been done already, and undone by a person since.

export interface ThreadEvent {
  type: string;
  /** The label, the assignee or the new title. */
  name: string;
  isOurs: boolean;
  at: number;
}

/** Whether Slipway caused a `done` event about `name`, and a person then an `undone` event about it (or any name). */
type WasUndone = (done: string, undone: string, name?: string, isAnyName?: boolean) => boolean;

/** `events` are oldest first. */
export function undoneSince(typedAt: number, events: ThreadEvent[]): WasUndone {
  const since = events.filter(({ at }) => at >= typedAt);
  return (done, undone, name = "", isAnyName = false) => {
    const isAbout = (event: ThreadEvent) => sameName(event.name, name);
    const first = since.findIndex((event) => event.isOurs && event.type === done && isAbout(event));
    const later = first < 0 ? [] : since.slice(first + 1);
    return later.some((event) => !event.isOurs && event.type === undone && (isAnyName || isAbout(event)));
  };
}

export const refusal = (cause: string, remedy: string): ProblemError => new ProblemError({ cause, remedy });
