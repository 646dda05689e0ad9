/** Why something can't be done. Both parts are plain text: `problemText` escapes them, keeping `code spans`. */
export interface Problem {
  cause: string;
  remedy: string;
  /** Verbatim output that supports the cause, such as the end of a log. */
  detail?: string;
  /** The repository's file whose absence is the cause, for `init` to look for what generates it. */
  missingFile?: string;
  link?: { label: string; url: string };
  /** A check is running, or expected to. That ends by itself, as a rule. */
  justWaits?: true;
  /** Who can lift it, where it blocks a pull request. */
  liftedBy?: Lifters;
}

export interface Lifters {
  author?: true;
  /** These people, whether or not anybody has asked them. */
  named?: string[];
  /** Those of the requested reviewers and assignees who are among these. */
  asked?: "voters" | "writers" | string[];
}

export const forTheAuthor = (problem: Problem): Problem => ({ ...problem, liftedBy: { author: true } });

/** A failure that the user can act on. Unlike any other error, it is reported rather than retried. */
export class ProblemError extends Error {
  readonly problems: Problem[];

  constructor(...problems: Problem[]) {
    super(problems.map(({ cause, remedy }) => `${cause} ${remedy}`).join("\n"));
    this.name = "ProblemError";
    this.problems = problems;
  }
}

/** A ProblemError's problems. Any other error is rethrown. */
export function problemsOf(error: unknown): Problem[] {
  if (error instanceof ProblemError) return error.problems;
  throw error;
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
