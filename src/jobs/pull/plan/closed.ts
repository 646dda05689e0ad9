import type { AnyFeature } from "../../../features/shared/feature.ts";
import { addAction, eventAt, type PullState, type RecordPatch } from "../../../features/shared/plan/state.ts";
import type { PullHistory } from "../../../policy/overview.ts";
import type { PullRecord } from "../../../store/pull-record.ts";
import type { News } from "./commands.ts";
import { planHistory } from "./history.ts";
import { closedStatusComment } from "./reports.ts";
import { joinPlans, type Plan, type Write } from "./writes.ts";

export function planClosed(
  state: PullState,
  { missed }: News,
  features: AnyFeature[],
  history: PullHistory | undefined,
): Plan {
  const joint = joinPlans(
    state,
    features.map((feature) => ({ feature, plan: (now) => feature.planClosed?.(now) })),
  );
  const writes: Write[] = [{ type: "record", patch: joint.patch }, planHistory(state, history), ...joint.writes];
  if (joint.isInterrupted) return { writes, next: { do: "reread" } };
  return {
    writes: [
      ...writes,
      { type: "comment", topic: "status", comment: closedStatusComment(state.pull) },
      { type: "cancel-checks", reported: [] },
      { type: "answers", followsEffects: true },
      { type: "settle", patch: { ...joint.settled, owesEffects: undefined } },
    ],
    next: { do: "finish", requeueInMs: missed.doubts.length > 0 ? 1000 : joint.requeueInMs },
  };
}

/** For a pull request that is out of reach, or no longer served. Its cluster resources must still be removed. */
export const planAbandoned = (record: PullRecord): RecordPatch => ({
  ...addAction({ record }, eventAt(record.ledger.at(-1)?.at ?? 0, record.ledger.at(-1)?.at), { type: "close" }),
  runs: [],
  ticket: undefined,
  staging: { want: "removed", id: "abandoned" },
});
