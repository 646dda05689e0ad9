// What is merged into a branch whose own pull request has landed never gets any further.
import type { Problem } from "../problem.ts";
import { quoted } from "../text/words.ts";
import type { Pull } from "./facts.ts";

/** A pull request that comes from another one's base branch. */
export type Parent = Pick<Pull, "number" | "state" | "head" | "baseBranch">;

export function finishedBaseProblems(branch: string, tip: string, parents: Parent[]): Problem[] {
  const merged = parents.find(({ state, head }) => state === "merged" && head === tip);
  if (!merged || parents.some(({ state }) => state === "open")) return [];
  return [
    {
      cause: `Its base, ${quoted(branch)}, is finished: pull request ${merged.number} merged it into ${quoted(merged.baseBranch)}.`,
      remedy: `Change the base to ${quoted(merged.baseBranch)}. If ${quoted(branch)} lives on, protect it from deletion.`,
    },
  ];
}
