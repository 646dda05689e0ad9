import type { CommitChecks } from "../../../github/checks.ts";
import type { CheckFacts, CheckResult } from "../../../policy/checks/checks.ts";
import type { ExpectedChecks } from "../../../policy/checks/expected-checks.ts";
import { type OtherBases, withRivals, withRunsApart } from "../../../policy/checks/other-bases.ts";
import { isAutomatic } from "../../../policy/runs/pull-runs.ts";
import { definitionsOf, planPullRuns, requiredChecksOf, standingWaivers } from "./run-specs.ts";
import { withStandIns } from "./stand-ins.ts";
import type { PullState, RecordPatch } from "./state.ts";

/** What other CI has reported on the head, and what it has yet to report. */
export interface SeenChecks extends CommitChecks {
  otherBases: OtherBases;
  expected: ExpectedChecks | undefined;
  awaited: CheckResult[];
  requeueInMs?: number;
}

/** Joins other CI's checks with Slipway's own runs, whose specs the patch brings up to date. */
export function planChecks(state: PullState, seen: SeenChecks): { facts: CheckFacts; patch: RecordPatch } {
  const { pull, contents, record } = state;
  const { external, otherBases, expected, awaited } = seen;
  const { views: runs, patch } = planPullRuns(state);
  const requiredChecks = requiredChecksOf(state);
  const filteredOut = definitionsOf(state).filter(
    (each) =>
      contents.doubts.length === 0 &&
      requiredChecks.includes(each.check) &&
      each.triggers.includes("pull-request") &&
      !isAutomatic(each, pull.baseBranch, contents.comparison) &&
      !runs.some(({ definition }) => definition.check === each.check),
  );
  const isShared = otherBases.length > 0;
  return {
    facts: withStandIns(state, {
      ...{ awaited, runs, requiredChecks },
      checks: isShared ? withRunsApart(withRivals(external, otherBases), pull.createdAt) : external,
      retargetedAt: record.heads.retargetedAt,
      joinedAt: isShared ? pull.createdAt : undefined,
      waivers: standingWaivers(state),
      notApplicable: filteredOut.map(({ check }) => check),
    }),
    patch: { ...patch, expected, otherBases: isShared ? otherBases : undefined },
  };
}
