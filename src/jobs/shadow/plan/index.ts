// The plans of a pull request in shadow mode: what goes on the page, and the few writes that stay in Redis.

import { type PullState, patched } from "../../../features/shared/plan/state.ts";
import { hasName } from "../../../lib/text/patterns.ts";
import type { PullHistory } from "../../../policy/overview.ts";
import type { Deed, Disagreement, ShadowMemory } from "../../../policy/shadow.ts";
import { assessPull, type Status } from "../../pull/plan/assess.ts";
import type { News } from "../../pull/plan/commands.ts";
import { planDigest } from "../../pull/plan/digest.ts";
import { planHistory } from "../../pull/plan/history.ts";
import { joinPlans, soonest, type Write } from "../../pull/plan/writes.ts";
import { commandDeeds, mergedDeeds, ownLabels, statusDeeds } from "./deeds.ts";
import { findingsAtMerge, findingsWhileOpen } from "./findings.ts";
import { followFindings, toDisagreement } from "./lag.ts";
import { withoutWork } from "./record.ts";

export interface ShadowPlan {
  deeds: Deed[];
  disagreements?: Disagreement[];
  writes: Write[];
  requeueInMs?: number;
}

const REVIEW_POLL_MS = 1000;

const remember = ({ record: { shadow } }: PullState, memory: Partial<ShadowMemory>) => ({
  shadow: shadow && { ...shadow, ...memory },
});

const unknownTo = ({ record }: PullState, deeds: Deed[]) =>
  deeds.filter(({ id }) => !record.shadow?.deeds?.includes(id));

/** `planned` is what `planCommands` would write. The only tasks that are left work in shadow mode. */
export function watchCommands(state: PullState, planned: Write[]): ShadowPlan {
  const saves = planned.filter((write) => write.type === "record");
  return {
    deeds: commandDeeds(
      state,
      saves.flatMap(({ unanswered = [] }) => unanswered),
    ),
    writes: [
      ...saves.map((write) => ({ ...write, patch: withoutWork(write.patch) })),
      { type: "index" },
      { type: "tasks" },
    ],
  };
}

/** A merged pull request without what came after the merge. It merged, so a conflict is an artefact of the old tip. */
export function asAtMerge(state: PullState): PullState {
  const { pull, record, contents } = state;
  return {
    ...patched(state, { ledger: record.ledger.filter(({ at }) => at <= (pull.closedAt ?? at)) }),
    contents: { ...contents, comparison: { ...contents.comparison, conflicts: [] } },
  };
}

/** `isMerged`: the pull request has been merged, and is observed as it stood just before. */
export function watchOpen(status: Status, { missed }: News, isMerged: boolean): ShadowPlan {
  const { state: assessed, patch, requeueInMs } = assessPull(status, missed);
  const features = joinPlans(
    assessed,
    status.features.map(({ feature, seen }) => ({
      feature,
      plan(state) {
        const { interrupts, ...plan } = feature.plan?.(state, seen) ?? {};
        // What interrupts is a deed, such as a retest, and its patch would take it for done.
        return interrupts ? { effects: plan.effects } : plan;
      },
    })),
  );
  const { pull, record, assessment, settings } = assessed;
  const history = planHistory(assessed, status.history);
  const evidence = { checks: status.checks.external, commands: history.history.commands, earlier: missed.history };
  const found = isMerged ? [] : findingsWhileOpen(assessed, evidence);
  const followed = followFindings(record.shadow?.findings ?? [], found, pull, settings.shadowGraceSeconds);
  const atMerge = isMerged ? findingsAtMerge(assessed, evidence) : [];
  const deeds = statusDeeds(assessed, features.writes);

  const { during, after } = assessment.labels;
  const isOn = (name: string) => hasName(pull.labels, name);
  // No label has been written: one that is still on is yet to be taken off, and one that is absent yet to be offered.
  const labels = {
    placed: during.placed.filter((name) => after.placed.includes(name) || isOn(name)),
    offered: after.offered.filter((name) => during.offered.includes(name) || isOn(name)),
  };
  const memory = remember(assessed, {
    deeds: deeds.map(({ id }) => id),
    labels: ownLabels(assessed),
    findings: followed.findings,
    ...(isMerged && { isMergeJudged: true }),
  });
  const planned = withoutWork({ ...patch, ...features.patch, ...features.settled });
  return {
    deeds: unknownTo(assessed, deeds),
    disagreements: [...followed.changed, ...atMerge.map((each) => toDisagreement(each, pull, pull.closedAt))],
    writes: [
      { type: "record", patch: { ...planned, ...memory, labels } },
      history,
      { type: "digest", digest: planDigest(assessed, status.checks.external) },
    ],
    requeueInMs: soonest(
      requeueInMs,
      features.requeueInMs,
      followed.requeueInMs,
      // The review's effect, which looks for a result that came just now, isn't run.
      features.patch.review || missed.doubts.length > 0 ? REVIEW_POLL_MS : undefined,
    ),
  };
}

export function watchClosed(state: PullState, history: PullHistory | undefined): ShadowPlan {
  const { pull, record } = state;
  const deeds = record.shadow?.isMergeJudged ? mergedDeeds(state) : [];
  const memory = remember(state, { deeds: deeds.map(({ id }) => id), findings: [] });
  return {
    deeds: unknownTo(state, deeds),
    disagreements: followFindings(record.shadow?.findings ?? [], [], pull, 0).changed,
    writes: [{ type: "record", patch: memory }, planHistory(state, history)],
  };
}
