import type { Config } from "../config/schema.ts";
import type { Problem } from "../problem.ts";
import type { MergeMethod, Pull, Subject } from "./facts.ts";
import type { Revision } from "./heads.ts";
import type { ShownReview } from "./review.ts";
import type { Roles } from "./roles.ts";

/** What decides which commands a thread has on. */
export interface Offering {
  /** The default branch's; the defaults while that is broken. */
  config: Config;
  /** Whether approval by OWNERS or CODEOWNERS applies. */
  hasOwners: boolean;
  /** The repository's, and those that Slipway is about to create. */
  repoLabels: string[];
  isIssue: boolean;
}

/** What a command is judged against, on an issue or a pull request. */
export interface ThreadSituation extends Offering {
  subject: Subject;
  configProblems: Problem[];
  roles: Roles;
}

export interface Situation extends ThreadSituation {
  pull: Pull;
  revision: Revision;
  mergeMethods: MergeMethod[];
  /** Set where only GitHub can merge it. */
  mergedByGitHub?: Problem | undefined;
  /** Undefined until the head's review is on show. */
  shownReview: ShownReview | undefined;
  /** Whether OWNERS names this person for some changed file. */
  isOwner(login: string): boolean;
}
