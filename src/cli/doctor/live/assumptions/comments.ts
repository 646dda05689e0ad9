// What Slipway reads from a comment, to tell when a command was given and whether it is still as it was written.
import { isDeepStrictEqual } from "node:util";
import { readChecks, showCheck } from "../../../../github/checks.ts";
import { queryPull } from "../../../../github/pull-query.ts";
import { readPull } from "../../../../github/pulls.ts";
import type { RepoApi } from "../../../../github/repo.ts";
import { addComment, editComment, readCommentsIfChanged } from "../../../../github/scratch-calls.ts";
import { readThread, readTraces } from "../../../../github/thread.ts";
import { listed, plural } from "../../../../lib/text/words.ts";
import { type Assumption, held, heldIf, notHeld, notSettled, offset, shared } from "../assumption.ts";
import { subject } from "./subject.ts";

const commented = shared(async (lab) => {
  const { number } = await subject(lab);
  const before = await lab.nextSecond();
  const comment = await addComment(lab.api, number, "The first comment.");
  return { number, comment, before, after: await lab.now() };
});

const commentedAgain = shared(async (lab) => {
  const { number } = await commented(lab);
  const { etag } = await readCommentsIfChanged(lab.api, number);
  return { number, etag, comment: await addComment(lab.api, number, "The second comment.") };
});

/** What the query leaves to REST counts as differing. */
async function differences(api: RepoApi, number: number): Promise<string[]> {
  const [known, pull] = await Promise.all([queryPull(api, number), readPull(api, number)]);
  if (!pull) return ["the pull request"];
  const pairs = {
    "the pull request": [known.pull && { ...known.pull, readAt: pull.readAt }, pull],
    "the comments": [known.thread && (await readThread(api, number, known.thread)), await readThread(api, number)],
    "the checks": [known.checks && (await readChecks(api, pull.head, known.checks)), await readChecks(api, pull.head)],
  };
  return Object.entries(pairs).flatMap(([what, [queried, read]]) => (isDeepStrictEqual(queried, read) ? [] : what));
}

export const COMMENTS: Assumption[] = [
  {
    id: "one-clock",
    claim: "A comment's time and the Date header come from one clock.",
    matters: "Slipway compares the two to tell which head `/lgtm` or `/merge` was about.",
    async settle(lab) {
      const { comment, before, after } = await commented(lab);
      const at = comment.createdAt;
      return heldIf(
        before <= at && at <= after,
        `A comment is dated ${offset(at - before)} the answer before it, and ${offset(at - after)} the answer after it.`,
      );
    },
  },
  {
    id: "comment-updates-pull",
    claim: "A comment moves its pull request's `updated_at`.",
    matters: "The sweep finds a `/hold` whose webhook was lost by that time.",
    async settle(lab) {
      const { number, before } = await commented(lab);
      return (await lab.until(lab.pullWhere(number, ({ updatedAt }) => updatedAt >= before)))
        ? held("It moved to the comment's second, or later.")
        : notHeld(`After ${lab.patience}, it was still earlier than the comment.`);
    },
  },
  {
    id: "fresh-reads",
    claim: "A conditional read shows a comment that was added since its ETag.",
    matters: "Every read is conditional, including the last look for a `/hold` before a merge.",
    async settle(lab) {
      const { number, etag, comment } = await commentedAgain(lab);
      if (!etag) return notSettled("The list of comments came without an ETag.");
      let reads = 0;
      const isShown = await lab.until(async () => {
        reads++;
        return (await readCommentsIfChanged(lab.api, number, etag)).data?.some(({ id }) => Number(id) === comment.id);
      });
      return isShown
        ? held(`It took ${plural(reads, "read")}.`)
        : notHeld(`After ${lab.patience}, the comment still didn't show.`);
    },
  },
  {
    id: "comment-ids",
    claim: "A later comment has a higher id.",
    matters: "Commands from the same second take effect in the order of their ids.",
    async settle(lab) {
      const isHigher = (await commented(lab)).comment.id < (await commentedAgain(lab)).comment.id;
      return heldIf(isHigher, `The second of two comments had the ${isHigher ? "higher" : "lower"} id.`);
    },
  },
  {
    id: "one-query",
    claim: "One GraphQL query gives the same pull request, comments and check runs as REST.",
    matters: "Slipway reads a pull request with that query, before a merge too. Where it fails, REST costs far more.",
    async settle(lab) {
      const { api } = lab;
      const { number } = await commentedAgain(lab);
      const { head } = await lab.need("show a pull request", () => readPull(api, number));
      const report = {
        name: "slipway-doctor/read",
        state: "neutral",
        title: "A trial",
        summary: "To be read.",
      } as const;
      await showCheck(api, { number: 0, head }, [], report);
      let differing: string[] = [];
      const agrees = await lab.until(async () => {
        differing = await differences(api, number);
        return differing.length === 0;
      });
      return heldIf(
        agrees === true,
        agrees ? "They agreed." : `After ${lab.patience}, they differed on ${listed(differing)}.`,
      );
    },
  },
  {
    id: "edits-show",
    claim:
      "An edit shows in a comment's `lastEditedAt` and `updated_at`, and an unedited comment has no `lastEditedAt`.",
    matters: "A comment that Slipway finds late grants nothing if it has been edited.",
    async settle(lab) {
      const { comment } = await commented(lab);
      const isUnedited = async () => (await readTraces(lab.api, [comment.nodeId])).unedited.has(comment.nodeId);
      if (!(await lab.until(isUnedited))) return notHeld(`For ${lab.patience}, a new comment didn't show as unedited.`);
      await lab.nextSecond();
      const edited = await editComment(lab.api, comment.id, "The first comment, edited.");
      if (edited.updatedAt <= comment.updatedAt) return notHeld("An edit in a later second didn't move `updated_at`.");
      return (await lab.until(async () => !(await isUnedited())))
        ? held("`lastEditedAt` was null until the edit, which moved both.")
        : notHeld(`${lab.patience} after an edit, \`lastEditedAt\` was still null.`);
    },
  },
];
