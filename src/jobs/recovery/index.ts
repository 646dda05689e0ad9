// Catches up with whatever webhooks didn't bring.

import { sweepSchedules } from "../../features/ci/schedules/prompts.ts";
import { isInterruption } from "../../features/shared/retry.ts";
import { isServed, type Services, servesAnyOf } from "../../features/shared/services.ts";
import { lastChanges } from "../../github/changes.ts";
import { listInstallations, listRepos } from "../../github/installations.ts";
import type { RepoRef } from "../../lib/pull-ref.ts";
import { LeaseLost, withLease } from "../../store/lease.ts";
import { pushesOf } from "../../store/pushes.ts";
import { RecoveryStore } from "../../store/recovery.ts";
import { noteName } from "../installations.ts";
import { followShadow } from "../shadow/period.ts";
import type { Recovery } from "./context.ts";
import { redeliverFailed } from "./redeliver.ts";
import { sweepRepository } from "./sweep-repository.ts";

const WATCH_MS = 500;
const RETRY_MS = 5000;

/** One worker recovers at a time, and the others get "busy". Skipped if a search has begun since `askedAtMs`. */
export async function recover(
  services: Services,
  askedAtMs = Date.now(),
  signal?: AbortSignal,
): Promise<"busy" | undefined> {
  const { redis, settings } = services;
  const store = new RecoveryStore(redis);
  return withLease(redis, "recovery", settings.leaseMs, async (lease) => {
    const [{ at: began }, progress] = await Promise.all([store.began(), store.progress()]);
    if ((progress.searchedAtMs ?? 0) > askedAtMs) return undefined;
    const searchedAtMs = Date.now();
    const recovery: Recovery = { ...services, lease, store, began, progress };
    const installations = await findRepositories(recovery);
    // First, since a webhook knows more than a listing: a comment's original text, and when a head arrived.
    await attempt(recovery, { part: "redelivery" }, redeliverFailed(recovery));
    for (const repos of installations) {
      const [first] = repos;
      const changes = first && (await lastChanges(services.github.client(first.installationId), repos));
      for (const repo of repos) {
        if (signal?.aborted) return undefined;
        if (services.github.reserveLasts(repo.installationId) > 0) break;
        const about = { repository: `${repo.owner}/${repo.repo}` };
        if (!(await attempt(recovery, about, sweepRepository(recovery, repo, changes?.get(repo.repoId))))) break;
      }
    }
    await store.saveProgress(lease, { ...progress, searchedAtMs });
    return undefined;
  });
}

/** Recovers on start, and as soon as Redis is found empty, since commands count from that second on. */
export function startRecovery(services: Services): { stop(): Promise<void> } {
  const store = new RecoveryStore(services.redis);
  const stopping = new AbortController();
  const startedAtMs = Date.now();
  let dueAt = 0;
  let running: Promise<void> | undefined;
  let isLooking = false;

  const run = async () => {
    dueAt = Infinity;
    try {
      // The lease's holder may be this process's killed predecessor.
      if ((await recover(services, startedAtMs, stopping.signal)) === "busy") dueAt = 0;
    } catch (error) {
      services.log.warn({ err: error }, "Looking for lost webhooks failed");
      dueAt = Math.min(dueAt, Date.now() + RETRY_MS);
    }
    running = undefined;
  };
  const look = async () => {
    if (isLooking) return;
    isLooking = true;
    // The connection reports its own errors.
    const began = await store.began().catch(() => undefined);
    isLooking = false;
    if (began?.isNew) dueAt = 0;
    if (began && dueAt <= Date.now() && !stopping.signal.aborted) running ??= run();
  };
  const timer = setInterval(look, WATCH_MS);
  return {
    async stop() {
      clearInterval(timer);
      stopping.abort();
      await running;
    },
  };
}

/** Logs a failure, so that the sweep goes on. Answers whether the installation may be sent more requests. */
async function attempt({ log }: Recovery, about: object, work: Promise<void>): Promise<boolean> {
  try {
    await work;
    return true;
  } catch (error) {
    if (error instanceof LeaseLost) throw error;
    log.warn({ err: error, ...about }, "Part of a sweep failed; the next one tries again");
    return !isInterruption(error);
  }
}

/** Asks GitHub which repositories Slipway serves. Grouped by installation. */
async function findRepositories(recovery: Recovery): Promise<RepoRef[][]> {
  const { github, progress, store, lease } = recovery;
  const installations = await listInstallations(github);
  if (!progress.inherited) {
    progress.inherited = installations.map(({ id }) => id);
    await store.saveProgress(lease, progress);
  }
  const found: RepoRef[][] = [];
  for (const { id, owner, isSuspended } of installations) {
    const find = async () => {
      const isInherited = progress.inherited?.includes(id) ?? false;
      if (!isSuspended && (await servesAnyOf(recovery, owner))) found.push(await watch(recovery, id, isInherited));
      if (!isInherited) return;
      progress.inherited = progress.inherited?.filter((each) => each !== id) ?? [];
      await store.saveProgress(lease, progress);
    };
    await attempt(recovery, { owner }, find());
  }
  return found;
}

async function watch(recovery: Recovery, installationId: number, isInherited: boolean): Promise<RepoRef[]> {
  const { github, repos, workQueues, lease, began } = recovery;
  const served: RepoRef[] = [];
  const unknown: RepoRef[] = [];
  const listing = await listRepos(github.client(installationId), installationId);
  for (const { ref: repo } of listing) {
    // Read before `isServed`, so that a repository which is being removed isn't taken for a new one.
    const isWatched = (await repos.watchedSinceIfEver(repo)) !== undefined;
    if (!(await isServed(recovery, repo))) continue;
    await followShadow(recovery, repo);
    served.push(repo);
    if (isInherited || !isWatched) unknown.push(repo);
  }
  // Adopt before watching, since a watched repository is not adopted again.
  if (unknown.length > 0) await workQueues.adopt({ delivery: "sweep", repos: unknown });
  for (const repo of unknown) {
    // Nobody can say when a repository that isn't inherited was added, so its earlier commands are ignored.
    if (isInherited) await repos.backdateWatch(lease, repo, began);
    else await repos.watchedSince(repo, Math.floor(Date.now() / 1000));
    await noteName(recovery, repo);
    // The queue controller deletes the refs that a lost record left behind.
    if (isInherited) await workQueues.enqueue("queue", { pull: pushesOf(repo) });
  }
  await sweepSchedules(recovery, served, listing);
  return served;
}
