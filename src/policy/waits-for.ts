// Whose turn it is: the people who can lift one of the gate's blockers.

import { unique } from "../lib/collections.ts";
import type { Lifters, Problem } from "../lib/problem.ts";
import { hasName, sameName } from "../lib/text/patterns.ts";

export interface Parties {
  author: string;
  /** Requested reviewers, the members of requested teams, and assignees. */
  asked: string[];
  /** They have requested changes to this very version, so the turn is the author's. */
  awaitingChanges: string[];
  /** Whether their vote would count, and doesn't yet. */
  canVote(login: string): boolean;
  canWrite(login: string): boolean;
}

/** Lower case. */
export function waitsFor(blockers: Pick<Problem, "liftedBy">[], parties: Parties): string[] {
  const { author, asked, awaitingChanges, canVote, canWrite } = parties;
  const isAmong = (group: Lifters["asked"] = []) =>
    group === "voters" ? canVote : group === "writers" ? canWrite : (login: string) => hasName(group, login);
  const others = asked.filter((login) => !sameName(login, author));
  const people = blockers.flatMap(({ liftedBy = {} }) => [
    ...(liftedBy.author ? [author] : []),
    ...(liftedBy.named ?? []),
    ...others.filter(isAmong(liftedBy.asked)),
  ]);
  return unique(people.filter((login) => !hasName(awaitingChanges, login)).map((login) => login.toLowerCase()));
}
