import { type Message, messageFrom, type Post } from "../../commands/message.ts";
import { readTraces } from "../../github/thread.ts";
import { keyOf } from "../../policy/ledger.ts";
import type { Problem } from "../../problem.ts";
import { seenKey } from "./obey.ts";
import type { ThreadStep } from "./step.ts";

/** How long an edited post is left for its webhook, which has the words as they were first written. */
const GRACE_SECONDS = 5;
/** How long a new pull request's posts are left for its opening's webhook, which alone names the head that it came with. */
const OPENING_GRACE_SECONDS = 15;
/** A webhook that is older may have waited in a backup, or been sent again. */
const FRESH_SECONDS = 2;

const AWAITS_ORIGINAL: Problem = {
  cause: "Slipway has yet to carry out the commands in an edited comment.",
  remedy: "That takes a few seconds.",
};

const AWAITS_OPENING: Problem = {
  cause: "Slipway has yet to carry out its first commands.",
  remedy: "That takes a few seconds.",
};

export interface Unheard {
  messages: Message[];
  /** Slipway has answered these, and the record doesn't know it: it was restored from a backup. */
  answered: Message[];
  /** From before the record began. */
  history: Message[];
  /** Some post can't be judged yet, so nothing may merge. */
  unsettled: boolean;
  /** These close the gate as well, since GitHub's own button mustn't merge past a `/hold` that is waiting. */
  doubts: Problem[];
}

export const isSeen = (keys: Set<string>, post: Pick<Post, "kind" | "id">): boolean =>
  keys.has(keyOf(post)) || keys.has(seenKey({ ...post, edited: true }));

/** Finds commands whose webhooks were lost or are late. */
export async function findUnheard({ api, subject, thread, record }: ThreadStep, heard: Message[]): Promise<Unheard> {
  const { id, nodeId, author, body, authorIsBot: byBot, createdAt: at } = subject;
  const description: Post = { kind: "description", id, nodeId, author, body, byBot, at };
  const known = new Set([...record.seen, ...heard.map(keyOf)]);
  const found = [...(author === api.app.login ? [] : [description]), ...thread.posts]
    .filter((post) => !isSeen(known, post))
    .map(messageFrom)
    .filter(({ calls }) => calls.length > 0);

  const recent = found.filter((message) => message.at >= record.since);
  const history = found.filter((message) => message.at < record.since);
  const isNew = at >= record.since && subject.readAt - at <= OPENING_GRACE_SECONDS;
  const awaitsOpening = isNew && subject.head && subject.state === "open" && !record.heads.openedWith;
  // A command that was heard is carried out now, and so must those before it be.
  const mayWait = awaitsOpening && heard.every(({ calls }) => calls.length === 0);
  if (mayWait && recent.length > 0)
    return { messages: [], answered: [], history, unsettled: true, doubts: [AWAITS_OPENING] };

  const seen = new Set(record.seen);
  const late = heard.filter(
    (message) => message.calls.length > 0 && subject.readAt - message.at > FRESH_SECONDS && !isSeen(seen, message),
  );
  const traces = await readTraces(
    api,
    [...recent, ...late].map((message) => message.nodeId),
  );
  const isAnswered = (message: Message) => traces.answered.has(message.nodeId);
  const listed = recent.map((message) => ({ ...message, edited: !traces.unedited.has(message.nodeId) }));
  const messages = listed.filter((message) => !isAnswered(message));
  const settled = messages.filter((message) => !message.edited || subject.readAt - message.at > GRACE_SECONDS);
  const unsettled = settled.length < messages.length;
  const answered = [...listed, ...late].filter(isAnswered);
  return { messages: settled, answered, history, unsettled, doubts: unsettled ? [AWAITS_ORIGINAL] : [] };
}
