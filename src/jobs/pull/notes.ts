// Pure changes to a pull request's record.
import type { Message } from "../../commands/message.ts";
import { readMarker } from "../../messages/comment.ts";
import { namesVoter } from "../../messages/status.ts";
import { REVIEW_CHECK } from "../../policy/checks.ts";
import type { Review } from "../../policy/facts.ts";
import { withRetarget, withSightings } from "../../policy/heads.ts";
import { type Entry, withAction } from "../../policy/ledger.ts";
import { runAgain } from "../../policy/runs.ts";
import { NO_COMMIT, reviewedHead } from "../../policy/timeline.ts";
import type { Note, PullRecord } from "../../store/pull-record.ts";
import { firstSight } from "../thread/obey.ts";
import type { Step } from "./step.ts";

export function recordClosing(record: PullRecord, at: number): void {
  record.ledger = withAction(record.ledger, { kind: "event", id: at, at, author: "" }, { type: "close" });
}

/** Takes in what webhooks said, and gives back the messages among it. */
export function absorbNotes(record: PullRecord, notes: Note[]): Message[] {
  const heard: Message[] = [];
  for (const note of notes) {
    record.active = true;
    switch (note.type) {
      case "opened": {
        const { commit: sha, at } = note.description;
        if (sha) record.heads = { ...withSightings(record.heads, [{ sha, at }]), openedWith: sha };
        heard.push(note.description);
        break;
      }
      case "message":
        heard.push(note.message);
        break;
      case "pushed":
        record.heads = withSightings(record.heads, note.sightings);
        break;
      case "retargeted": {
        const { latest } = record.heads;
        record.heads = withRetarget(record.heads, note.at);
        // The webhook's time is the closer one, so the next reading needn't notice the change again.
        if (latest && note.at >= latest.at) record.heads.latest = { ...latest, baseBranch: note.to };
        break;
      }
      case "closed":
        if (firstSight(record, `closed-${note.at}`)) recordClosing(record, note.at);
        break;
      case "merge-group":
        record.mergeGroup = note.sha;
        break;
      case "rerun":
        if (!firstSight(record, note.key)) break;
        record.runs = runAgain(record.runs, ({ sha, check }) => sha === note.sha && (note.check ?? check) === check);
        if ((note.check ?? REVIEW_CHECK) === REVIEW_CHECK) record.reviewReruns = (record.reviewReruns ?? 0) + 1;
        record.waivers = record.waivers?.filter(({ sha, check }) => sha !== note.sha || check !== note.check);
        break;
    }
  }
  // Whatever followed a message that was heard is heard too, so that a cancellation isn't taken for history.
  record.since = Math.min(record.since, ...heard.map(({ at }) => at));
  return heard;
}

export const unrecordedApprovals = (record: PullRecord, reviews: Review[]): Review[] =>
  reviews.filter(({ id, state }) => state === "approved" && !record.seen.includes(`approval-${id}`));

/** An approving review is a vote and an approval for its own commit, which only its webhook names for sure. */
export function recordApprovals({ record, pull, thread }: Step, heard: Message[]): void {
  const status = thread.own.findLast(({ body, at }) => readMarker(body)?.topic === "status" && at < record.since);
  for (const { id, at, author, commit } of unrecordedApprovals(record, thread.reviews)) {
    firstSight(record, `approval-${id}`);
    // A record that was lost knew whether it still stood, even if what ended it has been deleted.
    if (status && at < record.since && !namesVoter(status.body, author)) continue;
    const origin = { kind: "review", id, at, author } as const;
    const sha = reviewedHead(record.heads, pull.head, { sha: commit, at }) ?? NO_COMMIT;
    record.ledger = withAction(record.ledger, origin, { type: "lgtm", sha, reviewId: id });
    record.ledger = withAction(record.ledger, origin, { type: "approve", sha, reviewId: id, fromState: true });
  }
  for (const { kind, id, commit } of heard) {
    if (kind !== "review" || !commit || !record.ledger.some((entry) => isVerdictOf(entry, id))) continue;
    record.ledger = record.ledger.map((entry) =>
      isVerdictOf(entry, id) || (entry.type === "lgtm" && entry.reviewId === id) ? { ...entry, sha: commit } : entry,
    );
  }
}

const isVerdictOf = (entry: Entry, reviewId: number): entry is Entry<"approve"> =>
  entry.type === "approve" && entry.fromState === true && entry.reviewId === reviewId;

/** Where the listed commit is in doubt, the commands in a review are judged by their time, as a comment's are. */
export const withSureCommit = ({ record, pull }: Step, message: Message): Message =>
  message.kind === "review" && message.commit
    ? { ...message, commit: reviewedHead(record.heads, pull.head, { sha: message.commit, at: message.at }) }
    : message;
