// Promise 2: consent is judged only once the pull request's history up to it is known.
import { hold, unhold } from "../../commands/hold.ts";
import type { Message } from "../../commands/message.ts";
import { resolveCall } from "../../commands/registry.ts";
import { readLastPush, readTimeline } from "../../github/timeline.ts";
import { keyOf, standingOf } from "../../policy/ledger.ts";
import type { TimelineEvent } from "../../policy/timeline.ts";
import type { PullRecord } from "../../store/pull-record.ts";
import { firstSight, seenKey } from "../thread/obey.ts";
import { recordClosing, unrecordedApprovals } from "./notes.ts";
import type { Step } from "./step.ts";

const mayConsent = ({ calls }: Message): boolean =>
  calls.some((call) => {
    const command = resolveCall(call)?.command;
    return command !== undefined && !command.onIssues && command !== hold && command !== unhold;
  });

/** Asks GitHub only where it could know something that matters. `wasNoted`: some webhook led to this pass. */
export async function missedEvents(step: Step, messages: Message[], wasNoted: boolean): Promise<TimelineEvent[]> {
  const { api, pull, record, thread, isConfirming } = step;
  if (pull.state !== "open") return [];
  const heard = new Set(messages.map(keyOf));
  const earliest = Math.min(
    ...messages.filter((message) => mayConsent(message) && !record.seen.includes(seenKey(message))).map(({ at }) => at),
    ...unrecordedApprovals(record, thread.reviews)
      .filter(({ id }) => !heard.has(keyOf({ kind: "review", id })))
      .map(({ at }) => at),
  );
  const wasPushedSince = (pull.headRepo?.pushedAt ?? pull.readAt) >= earliest;
  const { lgtms, approvals, merge } = standingOf(record.ledger);
  const changedUnheard = !wasNoted && pull.updatedAt > (record.heads.latest?.at ?? 0);
  const consentStands = lgtms.length + approvals.length > 0 || merge !== undefined;
  const hasUnknownPast = !record.heads.latest && pull.createdAt < record.since;
  const [timeline, lastPush] = await Promise.all([
    isConfirming || hasUnknownPast || wasPushedSince || pull.updatedAt > earliest || (changedUnheard && consentStands)
      ? readTimeline(api, pull)
      : [],
    wasPushedSince ? readLastPush(api, pull) : [],
  ]);
  return [...timeline, ...lastPush];
}

/** For after the commands are judged, so that a closing ends a `/merge` of the same second. */
export function recordMissedClosings(record: PullRecord, events: TimelineEvent[]): void {
  for (const { type, at } of events)
    if (type === "closed" && at >= record.since && firstSight(record, `closed-${at}`)) recordClosing(record, at);
}
