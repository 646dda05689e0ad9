import { type BaseBranch, readParents } from "../../github/repository.ts";
import type { Contribution } from "../../policy/contribution.ts";
import { finishedBaseProblems } from "../../policy/finished-base.ts";
import type { Step } from "./step.ts";

export async function finishedBaseContribution(
  { api, pull }: Step,
  base: BaseBranch,
): Promise<Contribution | undefined> {
  const { baseBranch, baseRepo } = pull;
  const livesOn = baseBranch === baseRepo.defaultBranch || base.hasClassicProtection || base.hasDeletionRule;
  if (livesOn) return undefined;
  return { blockers: finishedBaseProblems(baseBranch, base.tip, await readParents(api, baseBranch)) };
}
