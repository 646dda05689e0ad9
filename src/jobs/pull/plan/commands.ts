// The first plans of a reconcile: what new events and commands change in the record, and the work that they leave.

import type { AnyFeature } from "../../../features/shared/feature.ts";
import { planPullRuns } from "../../../features/shared/plan/run-specs.ts";
import { inTurn, type PullState, patched, type RecordPatch } from "../../../features/shared/plan/state.ts";
import { isGreen } from "../../../policy/checks/own-checks.ts";
import { commandStateOf } from "../../../policy/command-log.ts";
import type { InboxEvent } from "../../../store/pull-record.ts";
import { applyCommands, recall } from "../../thread/plan/commands.ts";
import { knowsClosing, type MissedCommands, type NewMessages, withClosing } from "../../thread/plan/inbox.ts";
import { assessPull, type Status } from "./assess.ts";
import { gateReport } from "./reports.ts";
import type { Write } from "./writes.ts";

/** What has happened since the record was last saved. */
export interface News extends NewMessages {
  events: InboxEvent[];
  wasRetargeted: boolean;
  /** The times of the closings in GitHub's timeline. */
  closings: number[];
  missed: MissedCommands;
}

export function planCommands(observed: PullState, news: News, features: AnyFeature[]): Write[] {
  const prepared = patched(
    observed,
    inTurn(
      observed,
      ...features.map((feature) => (state: PullState) => feature.beforeCommands?.(state, news)),
      (state) => recall(state, news.forgotten),
    ),
  );
  const { patch: commanded, judged, unanswered } = applyCommands(prepared, news.messages);
  const patch = inTurn(
    prepared,
    () => commanded,
    // After the commands, so that a closing ends a `/merge` of the same second.
    (state) => logClosings(state, news.closings),
    ...features.map((feature) => (state: PullState) => feature.afterCommands?.(state)),
    specifyRuns,
  );

  const { pull } = observed;
  const { gate } = observed.record;
  const hasLeftHead = gate && (gate.head !== pull.head || pull.state !== "open");
  return [
    { type: "record", patch, judged, unanswered },
    { type: "index" },
    ...(hasLeftHead ? [{ type: "leave-head", gate, after: { gate: undefined, mergeGroup: undefined } } as const] : []),
  ];
}

/** A closing ends the request to merge and the staging environment. */
function logClosings({ record: before, pull }: PullState, closings: number[]): RecordPatch {
  const record = closings.reduce((now, at) => (knowsClosing(now, at) ? now : withClosing(now, at)), before);
  if (pull.state === "open") return record;
  const { merge, staging } = commandStateOf(record.ledger);
  const closedAt = pull.closedAt ?? pull.readAt;
  const isLogged = knowsClosing(record, closedAt) && !merge && staging?.type !== "deploy";
  return isLogged ? record : withClosing(record, closedAt, Math.max(closedAt, record.ledger.at(-1)?.at ?? 0));
}

/** Runs needn't wait for the gate to be worked out, but do wait for tasks, which may replace the head or waive them. */
function specifyRuns(state: PullState): RecordPatch | undefined {
  if (state.pull.state !== "open") return { runs: [] };
  return state.record.tasks.length === 0 ? planPullRuns(state).patch : undefined;
}

export const hasWork = ({ record }: PullState): boolean => record.reactions.length + record.tasks.length > 0;

/** `status` is given when the gate may be green, since the gate may have to close before the commands run. */
export function planWork(status: Status | undefined, news: News): Write[] {
  const work: Write[] = [{ type: "reactions" }, { type: "tasks" }];
  if (!status) return work;
  const { state, twin } = assessPull(status, news.missed);
  const report = gateReport(state, undefined, twin);
  return isGreen(state.own) && report.state !== "success"
    ? [{ type: "close-gate", own: state.own, report }, ...work]
    : work;
}
