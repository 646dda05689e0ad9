// A thread's posts and reviews, and Slipway's reactions and comments in it.

import type { Asker, Post } from "../policy/commands/message.ts";
import { type Comment, readMarker, type Topic, withMarker } from "../policy/comment.ts";
import { type Review, secondsOf } from "../policy/facts.ts";
import { NO_COMMIT } from "../policy/heads.ts";
import { unlessMissing, unlessStatus } from "./errors.ts";
import { listAll, type RepoApi } from "./repo.ts";

/** Webhooks and the REST API describe a post with the same fields. */
interface Written {
  id: number | bigint;
  node_id: string;
  user: { login: string; type?: string } | null;
  body?: string | null;
}

type InlineComment = Written & { created_at: string; original_commit_id: string; in_reply_to_id?: unknown };

export const postFrom = (kind: Post["kind"], written: Written, timestamp: string, commit?: string): Post => ({
  kind,
  id: Number(written.id),
  nodeId: written.node_id,
  at: secondsOf(timestamp),
  author: written.user?.login ?? "ghost",
  byBot: written.user?.type === "Bot",
  body: written.body ?? "",
  commit,
});

/** A review whose commit GitHub has forgotten belongs to no commit, rather than to the current head. */
export const reviewedCommit = (review: { commit_id: string | null }): string => review.commit_id ?? NO_COMMIT;

/** An inline comment belongs to the commit that its author saw. A reply only inherits its thread's commit. */
export function inlinePostFrom(comment: InlineComment): Post {
  const commit = comment.in_reply_to_id ? undefined : comment.original_commit_id;
  return postFrom("review-comment", comment, comment.created_at, commit);
}

export interface Thread {
  /** Everyone's posts but Slipway's, with their current text. */
  posts: Post[];
  /** Slipway's own comments, oldest first. */
  own: Post[];
  reviews: Review[];
}

const REVIEW_STATES = ["approved", "changes_requested", "commented", "dismissed"] as const;

/** The fields that are read of REST's lists. */
export interface ListedThread {
  comments: (Written & { created_at: string })[];
  inline: InlineComment[];
  reviews: (Written & { state: string; submitted_at?: string | null; commit_id: string | null })[];
}

const listComments = ({ octokit, at }: RepoApi, issue_number: number) =>
  listAll(octokit.rest.issues.listComments, { ...at, issue_number });

export const readIssueThread = async (api: RepoApi, number: number): Promise<Thread> =>
  threadFrom(api, { comments: await listComments(api, number), inline: [], reviews: [] });

/** Reads the lists that aren't `known` already. */
export async function readThread(api: RepoApi, number: number, known: Partial<ListedThread> = {}): Promise<Thread> {
  const { pulls } = api.octokit.rest;
  const pull = { ...api.at, pull_number: number };
  const [comments, inline, reviews] = await Promise.all([
    known.comments ?? listComments(api, number),
    known.inline ?? listAll(pulls.listReviewComments, pull),
    known.reviews ?? listAll(pulls.listReviews, pull),
  ]);
  return threadFrom(api, { comments, inline, reviews });
}

function threadFrom({ app }: RepoApi, { inline, reviews, ...listed }: ListedThread): Thread {
  const comments = listed.comments.map((comment) => postFrom("comment", comment, comment.created_at));
  const submitted = reviews.flatMap((review) => {
    const state = REVIEW_STATES.find((each) => each === review.state.toLowerCase());
    return state && review.submitted_at ? [{ ...review, state, submitted_at: review.submitted_at }] : [];
  });
  const posts = [
    ...submitted.map((review) => postFrom("review", review, review.submitted_at, reviewedCommit(review))),
    ...inline.map(inlinePostFrom),
    ...comments,
  ];
  return {
    posts: posts.filter(({ author }) => author !== app.login),
    own: comments.filter(({ author }) => author === app.login),
    reviews: submitted
      .map((review) => ({
        id: Number(review.id),
        author: review.user?.login ?? "ghost",
        state: review.state,
        commit: reviewedCommit(review),
        at: secondsOf(review.submitted_at),
      }))
      .sort((a, b) => a.at - b.at),
  };
}

const TRACES = `query($ids: [ID!]!) { nodes(ids: $ids) {
  ... on Comment { id lastEditedAt }
  ... on Reactable { reactionGroups { viewerHasReacted } }
} }`;
type Traces = {
  nodes: ({ id: string; lastEditedAt: string | null; reactionGroups: { viewerHasReacted: boolean }[] | null } | null)[];
};

/** The posts that have never been edited, and those that Slipway has reacted to. REST can't tell for a review. */
export async function readTraces({ octokit }: RepoApi, nodeIds: string[]) {
  const traces = { unedited: new Set<string>(), answered: new Set<string>() };
  for (let start = 0; start < nodeIds.length; start += 100) {
    const ids = nodeIds.slice(start, start + 100);
    // A deleted post comes back as an error beside the other posts' data.
    const { nodes } = await octokit.graphql<Traces>(TRACES, { ids }).catch((error: GraphqlError) => {
      if (!error.data || !error.errors?.every(({ type }) => type === "NOT_FOUND")) throw error;
      return error.data;
    });
    for (const node of nodes) {
      if (node?.lastEditedAt === null) traces.unedited.add(node.id);
      if (node?.reactionGroups?.some(({ viewerHasReacted }) => viewerHasReacted)) traces.answered.add(node.id);
    }
  }
  return traces;
}

type GraphqlError = Error & { data?: Traces; errors?: { type: string }[] };

const REACT =
  "mutation($id: ID!, $content: ReactionContent!) { addReaction(input: { subjectId: $id, content: $content }) { clientMutationId } }";

/** Reacting twice is harmless. A deleted or locked post is skipped. */
export async function react(
  { octokit, at }: RepoApi,
  number: number,
  { asker, content }: { asker: Asker; content: "+1" | "confused" },
): Promise<void> {
  const { reactions } = octokit.rest;
  const send = (): Promise<unknown> => {
    if (asker.kind === "comment") return reactions.createForIssueComment({ ...at, comment_id: asker.id, content });
    if (asker.kind === "description") return reactions.createForIssue({ ...at, issue_number: number, content });
    if (asker.kind === "review-comment")
      return reactions.createForPullRequestReviewComment({ ...at, comment_id: asker.id, content });
    return octokit
      .graphql(REACT, { id: asker.nodeId, content: content === "+1" ? "THUMBS_UP" : "CONFUSED" })
      .catch((error: Error) => {
        if (error.name !== "GraphqlResponseError") throw error;
      });
  };
  await unlessStatus([403, 404, 410, 422], send());
}

/** Leaves exactly this comment on the topic in the thread, or no comment. Writes only what differs. */
export async function showComment(
  { octokit, at }: RepoApi,
  number: number,
  own: Post[],
  topic: Topic,
  comment: Comment | undefined,
): Promise<void> {
  const existing = own.filter(({ body }) => readMarker(body)?.topic === topic);
  let kept = comment && existing.at(-1);
  if (comment) {
    const shown = kept && readMarker(kept.body)?.notice;
    const body = withMarker(topic, comment.notice ?? shown, comment.body);
    if (comment.notice && comment.notice !== shown) kept = undefined;
    if (kept && kept.body.trimEnd() !== body.trimEnd()) {
      await octokit.rest.issues.updateComment({ ...at, comment_id: kept.id, body });
    } else if (!kept && !comment.editOnly) {
      // A locked conversation takes no comments; the checks still say everything.
      await unlessStatus([403], octokit.rest.issues.createComment({ ...at, issue_number: number, body }));
    }
  }
  for (const { id } of existing.filter((each) => each !== kept)) {
    await unlessMissing(octokit.rest.issues.deleteComment({ ...at, comment_id: id }));
  }
}
