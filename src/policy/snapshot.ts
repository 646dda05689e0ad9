import type { MergeMethod } from "../config/merge.ts";
import type { Roles } from "../config/roles.ts";
import type { Problem } from "../lib/problem.ts";
import type { RepoRules } from "./commands/command.ts";
import type { CommandSet } from "./commands/command-set.ts";
import type { Pull, ShownReview, Subject } from "./facts.ts";
import type { Groups } from "./groups.ts";
import type { Revision } from "./heads.ts";

/** What a command is judged against, on an issue or a pull request. */
export interface ThreadSnapshot extends RepoRules {
  commands: CommandSet;
  subject: Subject;
  configProblems: Problem[];
  roles: Roles;
  groups: Groups;
}

export interface PullSnapshot extends ThreadSnapshot {
  pull: Pull;
  revision: Revision;
  mergeMethods: MergeMethod[];
  /** Set where only GitHub can merge the pull request. */
  mergedByGitHub?: Problem;
  /** Undefined until the head's review is on show. */
  shownReview: ShownReview | undefined;
  /** Whether OWNERS names this person for some changed file. */
  isOwner(login: string): boolean;
}
