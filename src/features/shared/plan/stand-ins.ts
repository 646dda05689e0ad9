// What the gate makes of the other bot's checks, in shadow mode and after it.

import type { CheckFacts } from "../../../policy/checks/checks.ts";
import { isForPulls } from "../../../policy/runs/definitions.ts";
import { isAutomatic, withNeeds } from "../../../policy/runs/pull-runs.ts";
import { isInShadow } from "../../../policy/shadow.ts";
import { definitionsOf, requestsOf, requiredChecksOf } from "./run-specs.ts";
import type { PullState } from "./state.ts";

/** Prow's own verdict, which is no test's result. It stays pending for good once Prow is turned off. */
export const TIDE_STATUS = "tide";

/**
 * The names under which the other bot's statuses don't count. In shadow mode those are Tide's and the optional jobs'.
 * Afterwards so are those of the jobs that Slipway runs on this head. GitHub itself insists on a required one.
 */
export function statusesSetAside(state: PullState): string[] {
  const { shadow } = state.record;
  if (!shadow) return [];
  const required = requiredChecksOf(state);
  const definitions = definitionsOf(state).filter(isForPulls);
  const { asked } = requestsOf(state);
  const wanted = definitions.filter(
    (each) => each.check in asked || isAutomatic(each, state.pull.baseBranch, state.contents.comparison),
  );
  const rerun = isInShadow(shadow)
    ? []
    : withNeeds(
        definitions,
        wanted.map(({ check }) => check),
      );
  const names = [TIDE_STATUS, ...definitions.flatMap(({ check, optional }) => (optional ? check : [])), ...rerun];
  return names.filter((name) => !required.includes(name) || (name === TIDE_STATUS && isInShadow(shadow)));
}

/** No job runs in shadow mode. Another CI's check of the same name stands in for it, and without one it doesn't count. */
export function withStandIns(state: PullState, facts: CheckFacts): CheckFacts {
  const aside = statusesSetAside(state);
  const checks = facts.checks.filter(({ name, app }) => app !== undefined || !aside.includes(name));
  if (!isInShadow(state.record.shadow)) return { ...facts, checks };

  // A job that lacks consent would have blocked the merge, whatever the other bot ran.
  const runs = facts.runs.filter(({ heldBack, definition }) => heldBack && definition.needs.length === 0);
  const jobs = facts.runs
    .filter((run) => !runs.includes(run))
    .map(({ definition: { check } }) => ({ check, hasStandIn: facts.checks.some(({ name }) => name === check) }));
  const excused = [TIDE_STATUS, ...jobs.flatMap(({ check, hasStandIn }) => (hasStandIn ? [] : check))];
  const requiredChecks = facts.requiredChecks.filter((name) => !excused.includes(name));
  return { ...facts, checks, runs, requiredChecks, jobsNotRun: jobs };
}
