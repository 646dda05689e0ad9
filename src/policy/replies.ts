import type { Problem } from "../lib/problem.ts";
import { code, details, fitting, mention, paragraphs, plain, problemList, problemText } from "../lib/text/markdown.ts";
import { clip, shortSha } from "../lib/text/words.ts";
import type { Comment } from "./comment.ts";

/** Tells somebody that their command was refused, failed or lapsed. */
export interface Reply {
  /** Unique to the occasion. */
  key: string;
  to: string;
  typed: string;
  /** Undefined on an issue. */
  head: string | undefined;
  problems: Problem[];
}

export interface Replies {
  /** The replies that the current comment announced. */
  latest: Reply[];
  earlier: Reply[];
  /** Whether `latest` is in the thread yet. */
  posted: boolean;
}

export const NO_REPLIES: Replies = { latest: [], earlier: [], posted: true };
const MAX_EARLIER = 10;
/** A stored format: the start of the key of a reply from the merge queue. */
export const QUEUE_REPLY = "queue-";

export function withReply(replies: Replies, reply: Reply): Replies {
  if ([...replies.latest, ...replies.earlier].some(({ key }) => key === reply.key)) return replies;
  if (!replies.posted) return { ...replies, latest: [...replies.latest, reply] };
  return { latest: [reply], earlier: [...replies.earlier, ...replies.latest].slice(-MAX_EARLIER), posted: false };
}

function replyText({ to, typed, head, problems }: Reply, name: (login: string) => string): string {
  const about = `${name(to)}, ${code(clip(typed, 80))}${head ? ` at ${code(shortSha(head))}` : ""}:`;
  const [only, ...more] = problems;
  return only && more.length === 0 ? `${about} ${problemText(only)}` : paragraphs(about, problemList(problems, 10_000));
}

export function repliesComment({ latest, earlier }: Replies): Comment | undefined {
  const newest = latest.at(-1);
  if (!newest) return undefined;
  const textsOf = (replies: Reply[], name: typeof plain) => replies.map((reply) => replyText(reply, name));
  // People who were told before aren't mentioned again.
  const old = fitting(textsOf(earlier.toReversed(), plain), 15_000);
  const fresh = fitting(textsOf(latest, mention), 40_000);
  return {
    body: paragraphs(...fresh, old.length > 0 && details("Earlier replies", paragraphs(...old))),
    notice: newest.key,
  };
}
