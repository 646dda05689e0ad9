// Keeps work out of a record in shadow mode, so that none waits there when the mode ends.

import type { RecordPatch, ThreadState } from "../../../features/shared/plan/state.ts";
import { unique } from "../../../lib/collections.ts";
import { hasName } from "../../../lib/text/patterns.ts";
import type { CommandSet } from "../../../policy/commands/command-set.ts";
import type { Judgement } from "../../../policy/commands/judge.ts";
import type { Subject } from "../../../policy/facts.ts";
import { HOLD_LABEL, type LabelMemory, WIP_LABEL } from "../../../policy/labels.ts";
import { unvouched } from "../../../policy/runs/pull-runs.ts";
import { endsWithShadow, isLoggedInShadow, type ShadowPeriod, wasOtherBots } from "../../../policy/shadow.ts";
import type { PullRecord } from "../../../store/pull-record.ts";

/** Slipway takes off only the labels that it placed, so it takes these over from the other bot. */
const adopting = (labels: LabelMemory, name: string): LabelMemory => ({
  ...labels,
  placed: unique([...labels.placed, name]),
});

/** Brings a record into shadow mode or out of it. Either way, no order from before that moment is carried out. */
export function inPeriod(
  record: PullRecord,
  period: ShadowPeriod | undefined,
  subject: Pick<Subject, "labels" | "createdAt">,
  commands: CommandSet,
): PullRecord {
  if (!period || (record.shadow?.since === period.since && record.shadow.until === period.until)) return record;
  const isOld = ({ at = 0 }: { at?: number }) => wasOtherBots(period, at);
  const hasOthersWip = isOld({ at: subject.createdAt }) && hasName(subject.labels, WIP_LABEL);
  return {
    ...record,
    shadow: { since: period.since, until: period.until },
    ledger: record.ledger.filter((entry) => !(isOld(entry) && endsWithShadow(entry))),
    tasks: record.tasks.filter((each) => !isOld(each) || commands.rulesOf(each.task)?.worksInShadow),
    reactions: record.reactions.filter((each) => !isOld(each)),
    replies: { ...record.replies, posted: true },
    labels: hasOthersWip ? adopting(record.labels, WIP_LABEL) : record.labels,
    // Shadow mode stores no change to requests, so a withdrawal there would leave their consent standing.
    requests: record.requests && unvouched(record.requests),
    help: undefined,
    owesEffects: undefined,
    ticket: undefined,
    turn: undefined,
    mergeGroup: undefined,
  };
}

/** What is left of a message that was the other bot's to act on: its votes and holds. */
export function withoutOrders(
  { record, commands }: ThreadState,
  { commandLog, tasks }: Pick<Judgement, "commandLog" | "tasks">,
) {
  const added = commandLog.filter((entry) => !record.ledger.includes(entry));
  return {
    commandLog: commandLog.filter((entry) => !added.includes(entry) || isLoggedInShadow(record.shadow, entry)),
    tasks: tasks.filter(({ task }) => commands.rulesOf(task)?.worksInShadow),
    labels: added.some(({ type }) => type === "hold") ? adopting(record.labels, HOLD_LABEL) : record.labels,
  };
}

/** A plan's patch, without the specs for other controllers, the replies, and the claims that something was shown. */
export function withoutWork(patch: RecordPatch): RecordPatch {
  const { runs, lastAttempt, requests, staging, ticket, turn, mergeGroup, ...unspecified } = patch;
  const { replies, reactions, help, shownReview, shownTrouble, ...kept } = unspecified;
  return kept;
}
