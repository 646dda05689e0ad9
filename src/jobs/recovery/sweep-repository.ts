// Enqueues one repository's threads that have a missed command, or have changed since their last reconcile.

import {
  changedComments,
  changedPulls,
  type ListedComment,
  type ListedPull,
  reviewStates,
} from "../../github/changes.ts";
import { readChecks } from "../../github/checks.ts";
import { unlessStatus } from "../../github/errors.ts";
import type { RepoApi } from "../../github/repo.ts";
import { readCollaborators } from "../../github/repository.ts";
import type { PullRef, RepoRef } from "../../lib/pull-ref.ts";
import { messageFrom } from "../../policy/commands/message.ts";
import { pushesOf } from "../../store/pushes.ts";
import { type Digest, greenGates, hasGreenGate } from "../../store/repos.ts";
import { COMMANDS } from "../features.ts";
import { changeOf, checksHash, reviewsHash } from "../pull/plan/digest.ts";
import { isSeen } from "../thread/observe.ts";
import type { Recovery } from "./context.ts";

interface RepoSweep extends Recovery {
  repo: RepoRef;
  api: RepoApi;
  watchedSince: number;
}

/** GitHub's listings may trail its clock, so the last seconds are read again. */
const LAG_SECONDS = 5;

/** The budget of one repository's sweep for reads where nothing is known to have changed. */
const CALLS_PER_REPOSITORY = 10;

/** A thread's new record reaches no further back than this. */
const LOOK_BACK_SECONDS = 7 * 86_400;

/** `changedAt` is when any of its threads last changed, if that is known. */
export async function sweepRepository(recovery: Recovery, repo: RepoRef, changedAt = Infinity): Promise<void> {
  const { github, repos, mergeQueues, workQueues } = recovery;
  const watchedSince = await repos.watchedSinceIfEver(repo);
  if (watchedSince === undefined) return;
  const sweep: RepoSweep = { ...recovery, repo, api: await github.repo(repo), watchedSince };
  const calls = await sweepListings(sweep, changedAt);
  await enqueueAwaitingMerge(sweep);
  await checkGreenGates(sweep);
  if ((await mergeQueues.record(repo))?.branches.length) await workQueues.enqueue("queue", { pull: pushesOf(repo) });
  await takeSecondLooks(sweep, CALLS_PER_REPOSITORY - calls);
}

/** Gives the number of calls made. */
async function sweepListings(sweep: RepoSweep, changedAt: number): Promise<number> {
  const { store, lease, repo, watchedSince } = sweep;
  const marks = await store.marks(repo);
  const earliest = Math.max(watchedSince, Math.floor(Date.now() / 1000) - LOOK_BACK_SECONDS);
  if (changedAt < (marks ? (marks.quietFrom ?? 0) : earliest)) return 0;

  const pulls = await sweepPulls(sweep, Math.max(marks?.pulls ?? earliest, watchedSince));
  const spare = CALLS_PER_REPOSITORY - pulls.calls;
  const comments = await sweepComments(sweep, Math.max(marks?.comments ?? earliest, watchedSince), spare);
  const quietFrom = comments.isWhole ? pulls.mark : undefined;
  await store.saveMarks(lease, repo, { pulls: pulls.mark, comments: comments.mark, quietFrom });
  return pulls.calls + comments.calls;
}

/** Enqueues the pull requests that have changed. Gives the next mark, and the number of calls made. */
async function sweepPulls(sweep: RepoSweep, from: number): Promise<{ mark: number; calls: number }> {
  const { api, repos, repo } = sweep;
  let mark: number | undefined;
  for (let page = 1; ; page++) {
    const { items, isLast, readAt } = await changedPulls(api, page);
    mark ??= Math.max(from, readAt - LAG_SECONDS);
    const recent = items.filter(({ updatedAt }) => updatedAt >= from);
    await Promise.all(recent.map(async (pull) => compare(sweep, pull, await repos.digest(repo, pull.number))));
    if (isLast || recent.length < items.length) return { mark, calls: page };
  }
}

async function compare(sweep: RepoSweep, listed: ListedPull, digest: Digest | undefined): Promise<void> {
  const { repos, pulls, repo, watchedSince } = sweep;
  const pull = { ...repo, number: listed.number };
  if (digest) {
    const change = changeOf(listed, digest);
    if (change === "spoken" || change === "changed") await enqueueChanged(sweep, pull, change === "spoken");
  } else if (
    listed.isOpen ||
    (await repos.isOpen(pull)) ||
    (listed.createdAt > watchedSince && !(await pulls.record(pull)))
  ) {
    await enqueueChanged(sweep, pull);
  }
}

/** A green gate may have to close, which can't wait behind other work. */
async function enqueueChanged({ redis, workQueues }: RepoSweep, pull: PullRef, isSpoken = false): Promise<void> {
  if (await hasGreenGate(redis, pull)) return workQueues.urgently({ pull });
  await (isSpoken ? workQueues.enqueue("pull", { pull }) : workQueues.inBackground({ pull }));
}

/** No listing shows a check's result. */
async function enqueueAwaitingMerge({ repos, repo, workQueues }: RepoSweep): Promise<void> {
  for (const number of await repos.awaitingMerge(repo)) await workQueues.inBackground({ pull: { ...repo, number } });
}

/** Spends spare calls on reviews that Slipway's own writes may have hidden, and on checks that were still to come. */
async function takeSecondLooks(sweep: RepoSweep, calls: number): Promise<void> {
  const { repos, repo, api, lease } = sweep;
  let left = calls;
  for (const number of await repos.dueForSecondLook(repo, calls)) {
    const pull = { ...repo, number };
    const digest = await repos.digest(repo, number);
    left -= digest?.checks ? 3 : 1;
    if (left < 0) return;
    // Before reading, so that a reconcile which ends meanwhile can ask for another second look.
    await repos.noteSecondLook(lease, pull, digest?.checks ? nextLookMs(digest) : undefined);
    // If the read fails, fall back on a reconcile, which is retried until it succeeds.
    const isSame = digest && (await isAsDigested(api, number, digest).catch(() => false));
    if (!isSame) await enqueueChanged(sweep, pull);
  }
}

/** A result that hasn't come for days seldom does, so the looks for it grow apart. */
const nextLookMs = ({ until }: Digest): number => Date.now() + Math.max(0, Math.round((Date.now() - until * 1000) / 4));

async function isAsDigested(api: RepoApi, number: number, { reviews, checks, head }: Digest) {
  if (reviewsHash(await reviewStates(api, number)) !== reviews) return false;
  return checks === undefined || checksHash((await readChecks(api, head)).external) === checks;
}

/** A vote lapses when its voter loses access, which no listing of pull requests shows. */
async function checkGreenGates({ redis, repo, api, workQueues }: RepoSweep): Promise<void> {
  const gates = (await greenGates(redis, repo)).filter(({ roles }) => roles.length > 0);
  const now = gates.length > 0 ? await unlessStatus([403, 404], readCollaborators(api)) : undefined;
  for (const { number } of gates.filter(({ roles }) => roles.some(([login, role]) => now?.get(login) !== role)))
    await workQueues.enqueue("pull", { pull: { ...repo, number } });
}

/** Gives the next mark. After `quietPages` pages without a missed command, the rest is left to the next sweep. */
async function sweepComments(
  sweep: RepoSweep,
  from: number,
  quietPages: number,
): Promise<{ mark: number; calls: number; isWhole: boolean }> {
  let [mark, page, quiet] = [from, 1, 0];
  for (let calls = 1; ; calls++) {
    const { items, isLast, readAt } = await changedComments(sweep.api, mark, page);
    const enqueued = await Promise.all(items.map((comment) => enqueueIfMissed(sweep, comment)));
    if (!enqueued.includes(true)) quiet++;
    const reached = items.at(-1)?.updatedAt ?? 0;
    // The mark stays put while nobody comments, so that the same request gets a 304.
    const next = Math.min(isLast ? reached + 2 : reached, readAt - LAG_SECONDS);
    if (isLast || (quiet >= quietPages && next > from)) return { mark: Math.max(from, next), calls, isWhole: isLast };
    // An edit moves a comment to the end and shifts the pages, so page numbers are used only within one second.
    [mark, page] = reached > mark ? [reached, 1] : [mark, page + 1];
  }
}

/** The thread may be closed, or an issue. */
async function enqueueIfMissed(sweep: RepoSweep, { post, number, isOnPull }: ListedComment): Promise<boolean> {
  const { api, repo, pulls, workQueues, watchedSince } = sweep;
  if (post.author === api.app.login || post.at <= watchedSince || messageFrom(post, COMMANDS).calls.length === 0)
    return false;
  const pull = { ...repo, number };
  const record = await pulls.record(pull);
  if (record && (post.at < record.since || isSeen(new Set(record.seen), post))) return false;
  // With an empty inbox, an issue's controller may stop at the configuration.
  if (!isOnPull) await pulls.addToInbox(pull, [{ type: "activity" }]);
  await workQueues.enqueue(isOnPull ? "pull" : "issue", { pull });
  return true;
}
