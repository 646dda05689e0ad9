// Promise "every command gets an answer": when a reconcile keeps failing, the pull request is told.

import { tell } from "../features/merge-queue/controller/context.ts";
import type { ReconcileContext } from "../features/shared/services.ts";
import { isGitHubError, isRefusal, reasonOf } from "../github/errors.ts";
import { readIssueThread, showComment } from "../github/thread.ts";
import type { Problem } from "../lib/problem.ts";
import { NoRoom } from "../lib/system/room.ts";
import { problemText } from "../lib/text/markdown.ts";
import { clip } from "../lib/text/words.ts";
import type { Comment } from "../policy/comment.ts";
import type { Controller } from "../store/queues.ts";

/** About a minute of retries. */
const QUIET_FAILURES = 8;
/** About a day of retries. After that it takes an event, or the sweep, to try again. */
export const MAX_FAILURES = 300;

async function showTrouble(ctx: ReconcileContext, error: unknown): Promise<void> {
  // A removed repository's name may be another repository's by now.
  if (await ctx.repos.wasRemoved(ctx.ref)) return;
  const api = await ctx.github.repo(ctx.ref, ctx.lease, ctx.worth);
  const { own } = await readIssueThread(api, ctx.ref.number);
  await showComment(api, ctx.ref.number, own, "trouble", error === undefined ? undefined : troubleComment(error));
}

/** Best effort, since GitHub itself may be the trouble. The other controllers report through their own results. */
export async function reportTrouble(ctx: ReconcileContext, controller: Controller, error: unknown): Promise<void> {
  const { failures, mergeQueues, ref, log } = ctx;
  if (failures < QUIET_FAILURES) return;
  try {
    if (controller === "pull" || controller === "issue") await showTrouble(ctx, error);
    for (const { key, number } of controller === "queue" ? await mergeQueues.queueEntries(ref) : []) {
      await tell(ctx, { key: `${key}.trouble`, number }, [troubleProblem("Its merge queue", error)]);
    }
  } catch (second) {
    log.warn({ err: second }, "Can't tell the pull request that its pass fails");
  }
}

/** Only a reconcile that follows a failed one can find a trouble comment. */
export async function clearTrouble(ctx: ReconcileContext, controller: Controller): Promise<void> {
  if (!ctx.resumed || (controller !== "pull" && controller !== "issue")) return;
  await showTrouble(ctx, undefined).catch((error: unknown) => {
    if (!isRefusal(error)) throw error;
  });
}

/** Any other error's message may reveal details of the server. */
const reasonFor = (error: unknown): string =>
  isGitHubError(error) && error.response
    ? `GitHub answers ${error.status}: ${clip(reasonOf(error), 200)}`
    : error instanceof NoRoom
      ? "the server's disk has no room for it"
      : "the server's log has the reason";

const troubleProblem = (what: string, error: unknown): Problem => ({
  cause: `${what} keeps failing: ${reasonFor(error)}.`,
  remedy:
    "No command is lost. Slipway tries again every few minutes for a day, and after any comment or push. If this stays, tell whoever runs it.",
});

const troubleComment = (error: unknown): Comment => ({
  body: `⚠️ ${problemText(troubleProblem("Slipway's work on this thread", error))}`,
});
