import type { Contribution } from "../../policy/contribution.ts";
import { backportsContribution } from "./backports.ts";
import { branchRulesContribution } from "./branch-rules.ts";
import { testingContribution } from "./failures.ts";
import { finishedBaseContribution } from "./finished-base.ts";
import type { Surroundings } from "./gather.ts";
import { jiraContribution } from "./jira.ts";
import { sizeContribution } from "./size.ts";
import type { Step } from "./step.ts";

/** Asks each optional feature what it has to add, in the order in which the status comment shows them. */
export async function gatherContributions(
  step: Step,
  surroundings: Surroundings,
  confirming: boolean,
): Promise<Contribution[]> {
  const { config, base, contents } = surroundings;
  const baseTip = contents.doubts.length === 0 ? base?.tip : undefined;
  const all = await Promise.all([
    base && finishedBaseContribution(step, base),
    branchRulesContribution(step, surroundings),
    jiraContribution(step, config, confirming),
    backportsContribution(step),
    testingContribution(step, surroundings),
    baseTip && config.labels.size ? sizeContribution(step, baseTip, contents.comparison) : undefined,
  ]);
  return all.filter((contribution) => contribution !== undefined);
}
