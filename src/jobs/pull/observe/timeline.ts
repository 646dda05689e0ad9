// Consent belongs to a commit, so it is judged only once the pull request's earlier heads are known.

import type { PullState } from "../../../features/shared/plan/state.ts";
import { readPull } from "../../../github/pulls.ts";
import type { RepoApi } from "../../../github/repo.ts";
import { readLastPush, readTimeline } from "../../../github/timeline.ts";
import { commandStateOf, keyOf } from "../../../policy/command-log.ts";
import type { Message } from "../../../policy/commands/message.ts";
import { HOLD, UNHOLD } from "../../../policy/commands/permissions.ts";
import { type TimelineEvent, withReading, withTimeline } from "../../../policy/heads.ts";
import { COMMANDS } from "../../features.ts";
import { type MissedCommands, seenKey } from "../../thread/plan/inbox.ts";
import { unrecordedApprovals } from "../plan/reviews.ts";

export const mayConsent = ({ calls }: Message): boolean =>
  calls.some((call) => {
    const command = COMMANDS.resolve(call)?.command;
    return command !== undefined && !command.onIssues && command.name !== HOLD.name && command.name !== UNHOLD.name;
  });

type Known = Pick<PullState, "pull" | "thread" | "record" | "isConfirming"> & {
  /** Undefined unless it was read together with the pull request and its thread. */
  timeline: TimelineEvent[] | undefined;
};

/** Gives when each head arrived, the closings that no webhook reported, and the current pull request. */
export async function observeHistory(
  api: RepoApi,
  known: Known,
  { heard, missed, hasEvents }: { heard: Message[]; missed: MissedCommands; hasEvents: boolean },
) {
  const { pull, record } = known;
  const events = await readMissedEvents(api, known, { heard, missed: missed.messages, hasEvents });
  const closings = events.filter(({ type, at }) => type === "closed" && at >= record.since).map(({ at }) => at);
  const told = withTimeline(record.heads, events);
  const heads = withReading(told, pull);
  const hasLearnt = told.sightings.some((each) => !record.heads.sightings.includes(each) && each.sha !== pull.head);
  if (missed.messages.length === 0 && !hasLearnt) return { pull, heads, closings };
  // A comment or a push found just now may be newer than round one, and about a head that it didn't show.
  const fresh = (await readPull(api, pull.number)) ?? pull;
  return { pull: fresh, heads: withReading(heads, fresh), closings };
}

/** Uses the timeline only when a missed event could affect consent, so that other commands work without GraphQL. */
async function readMissedEvents(
  api: RepoApi,
  { pull, record, thread, isConfirming, timeline: queried }: Known,
  { heard, missed, hasEvents }: { heard: Message[]; missed: Message[]; hasEvents: boolean },
): Promise<TimelineEvent[]> {
  if (pull.state !== "open") return [];
  const consents = (messages: Message[]) =>
    messages.filter((message) => mayConsent(message) && !record.seen.includes(seenKey(message)));
  const keys = new Set([...heard, ...missed].map(keyOf));
  const found = [
    ...consents(missed),
    ...unrecordedApprovals(record, thread.reviews).filter(({ id }) => !keys.has(keyOf({ kind: "review", id }))),
  ];
  const earliest = Math.min(...[...consents(heard), ...found].map(({ at }) => at));
  const wasPushedSince = (pull.headRepo?.pushedAt ?? pull.readAt) >= earliest;
  const { lgtms, approvals, merge } = commandStateOf(record.ledger);
  const changedSilently = !hasEvents && pull.updatedAt > (record.heads.latest?.at ?? 0);
  const consentStands = lgtms.length + approvals.length > 0 || merge !== undefined;
  const hasUnknownPast = !record.heads.latest && pull.createdAt < record.since;
  // What was found in the thread may be newer than the pull request, whose dates then show no push between the two.
  const mayPrecedeChange = found.length > 0 || wasPushedSince || pull.updatedAt > earliest;
  const [timeline, lastPush] = await Promise.all([
    isConfirming || hasUnknownPast || mayPrecedeChange || (changedSilently && consentStands)
      ? (queried ?? readTimeline(api, pull))
      : [],
    wasPushedSince ? readLastPush(api, pull) : [],
  ]);
  return [...timeline, ...lastPush];
}
