// What a pull request's plan takes from its base branch, so that a push reconciles only those that it changes.

import type { AssessedState, PullState } from "../../../features/shared/plan/state.ts";
import type { Comparison } from "../../../policy/facts.ts";
import { hashOf } from "../../../policy/hash.ts";
import type { Footing } from "../../../store/repos.ts";

export const rulesHash = ({ config, configProblems }: Pick<PullState, "config" | "configProblems">): string =>
  hashOf([config, configProblems]);

export const comparisonHash = ({ mergeBase, conflicts }: Comparison): string => hashOf([mergeBase, conflicts]);

/** Undefined where any push to the base may change the plan. */
export function footingOf(state: AssessedState): Footing | undefined {
  const { base, record, contents, revision, contributions } = state;
  if (!base || contents.doubts.length > 0 || revision.unproven || record.refusal) return undefined;
  if (contributions.some(({ restsOnBaseTip }) => restsOnBaseTip)) return undefined;
  const mindsBeingBehind =
    record.staging || [...base.demands.values()].flat().some(({ type }) => type === "up-to-date");
  if (mindsBeingBehind && contents.comparison.mergeBase === base.tip) return undefined;
  return { tip: base.tip, rules: rulesHash(state), comparison: comparisonHash(contents.comparison) };
}

/** The files that say who approves, and what counts towards a pull request's size. */
export const isRuleFile = (path: string): boolean =>
  /(^|\/)(OWNERS|OWNERS_ALIASES|CODEOWNERS|\.generated_files|\.gitattributes)$/.test(path);
