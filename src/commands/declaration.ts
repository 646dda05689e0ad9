import type { MergeMethod, Pull, Subject } from "../policy/facts.ts";
import type { Sighting } from "../policy/heads.ts";
import type { Action, Standing } from "../policy/ledger.ts";
import type { Vouch } from "../policy/pull-runs.ts";
import type { ShownReview } from "../policy/review.ts";
import type { Role } from "../policy/roles.ts";
import type { Offering } from "../policy/situation.ts";
import { type Problem, ProblemError } from "../problem.ts";
import { quoted } from "../text/words.ts";

/** Work on GitHub or in git that a command leaves to be done once its acceptance is stored. */
export type Task =
  | { type: "help" }
  | { type: "rebase"; autosquash: boolean }
  | { type: "retest"; sha: string; requiredOnly: boolean; vouch: Vouch }
  | { type: "test"; sha: string; names: string[] | "all"; vouch: Vouch }
  | { type: "list-tests" }
  | { type: "override"; sha: string; names: string[]; undo: boolean }
  | { type: "skip" | "rehearse" | "accept-rehearsal" | "regenerate"; sha: string }
  | { type: "release-hold-label" }
  /** `incidental`: nobody asked for it, so nobody is told if it can't be done. */
  | { type: "assign"; logins: string[]; undo: boolean; incidental?: true }
  | { type: "request-review"; names: string[]; undo: boolean }
  | { type: "auto-cc" }
  | { type: "freeze"; branch: string; frozen: boolean; at: number; reason: string }
  | { type: "staging-status" }
  | { type: "label"; names: string[]; undo: boolean }
  | { type: "retitle"; title: string }
  | { type: "set-state"; state: "open" | "closed"; notPlanned: boolean }
  | { type: "jira-refresh" };

export type Effect = { action: Action } | { task: Task };

export interface ThreadContext extends Offering {
  subject: Subject;
  speaker: string;
  role: Role;
  isAuthor: boolean;
  /** Whether it was typed by its `undo` name. */
  undo: boolean;
}

export interface CommandContext extends ThreadContext {
  pull: Pull;
  /** Whether OWNERS names the speaker for some changed file. */
  isOwner: boolean;
  /** What stood just before this command was typed. */
  standing: Standing;
  headIsTrusted: boolean;
  shownReview: ShownReview | undefined;
  /** When it was typed. */
  at: number;
  /** Whether consent that was given earlier applies to the current head. */
  covers(consent: Sighting): boolean;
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
export interface Declaration<Context> {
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
  /** Who may use it, given the words for the least role. */
  who?(role: string): string;
  /** Lets some people use it without the role. */
  exempts?(context: Context, args: string): boolean;
  /** Why this repository leaves it with nothing to do. */
  unavailable?(offering: Offering): Problem | undefined;
  worksWhenClosed?: true;
  /** It starts nothing by itself, so it needn't wait for a broken configuration to be mended. */
  worksWithoutConfig?: true;
  /** Pure. Throws a ProblemError to refuse. */
  decide(context: Context, args: string): Effect[];
}

export type Command = Declaration<CommandContext> & { onIssues?: undefined };
export type ThreadCommand = Declaration<ThreadContext> & { onIssues: true };
export type AnyCommand = Command | ThreadCommand;

export const usageOf = ({ name, syntax }: Pick<Command, "name" | "syntax">): string => `/${name} ${syntax}`.trim();

export const refusal = (cause: string, remedy: string): ProblemError => new ProblemError({ cause, remedy });

/** Reads at most one of `words` and, where `takesSha`, at most one SHA. Anything else is refused, never guessed at. */
export function readArguments<Word extends string>(
  command: Pick<Command, "name" | "syntax">,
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

export const isCancel = (args: string): boolean => /^cancel(\s|$)/i.test(args);

/** A list of names, with spaces or commas between them. */
export const wordsOf = (args: string): string[] => args.split(/[\s,]+/).filter(Boolean);

/** Spread into a command that the thread's author may use without the role. */
export const ALSO_THE_AUTHOR = {
  who: (role: string) => `the author, or ${role}`,
  exempts: ({ isAuthor }: ThreadContext) => isAuthor,
};
