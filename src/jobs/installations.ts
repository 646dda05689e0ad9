// Follows which repositories the App is installed on.

import { askForSync } from "../features/ci/schedules/prompts.ts";
import { isServed, type Services, servesAnyOf } from "../features/shared/services.ts";
import { isRefusal, unlessMissing } from "../github/errors.ts";
import { installedRepos } from "../github/installations.ts";
import { openPullNumbers } from "../github/pulls.ts";
import { inBatches } from "../lib/collections.ts";
import type { RepoRef } from "../lib/pull-ref.ts";
import { isShadowed } from "../policy/shadow.ts";
import type { AdoptionJob, WebhookEvent, WebhookJob } from "../store/queues.ts";
import { greenGates } from "../store/repos.ts";
import { isSamePlace, relocate } from "./relocate.ts";
import { followShadow } from "./shadow/period.ts";

export async function followInstallation(
  services: Services,
  job: WebhookJob,
  event: Exclude<WebhookEvent, { repo: RepoRef }>,
): Promise<void> {
  const { repos, overviews } = services;
  if (event.type === "installed") return startWatching(services, job, event);
  if (event.type === "changed" || event.type === "access") {
    const concerned = (await overviews.repositories()).filter(({ repoId, installationId }) =>
      event.repoId ? repoId === event.repoId : installationId === event.installationId,
    );
    const follow = event.type === "access" ? enqueueGreenGates : relocate;
    return void (await inBatches(concerned, async (repo) => void (await follow(services, repo))));
  }
  await inBatches(event.repos, async (repo) => {
    // A transfer also removes a repository from an installation.
    if ((await relocate(services, repo))?.installationId !== repo.installationId) return;
    // The repository has been added again since. Commands typed in between are not replayed.
    await repos.stopWatching(repo);
    await repos.forgetRemoval(repo);
    // This webhook dates only the removal, so the repository is known to be back only from now.
    await repos.watchedSince(repo, Math.floor(Date.now() / 1000));
  });
}

async function enqueueGreenGates({ redis, workQueues }: Services, repo: RepoRef): Promise<void> {
  for (const { number } of await greenGates(redis, repo))
    await workQueues.enqueue("pull", { pull: { ...repo, number } });
}

/** A webhook may be late, so GitHub is asked when its repository differs from the stored one. */
export async function noteName(services: Services, repo: RepoRef): Promise<void> {
  const { overviews, settings } = services;
  // At once, since a command may wait in an inbox until after the mode has ended.
  if (isShadowed(settings, repo)) await followShadow(services, repo);
  const known = await overviews.repository(repo.repoId);
  if (known && isSamePlace(known, repo) && !known.dormant) return;
  if (known) await relocate(services, repo);
  else await overviews.noteRepository(repo);
}

async function startWatching(
  services: Services,
  job: WebhookJob,
  installed: Extract<WebhookEvent, { type: "installed" }>,
) {
  const { github, repos, workQueues, log } = services;
  const { installationId, owner } = installed;
  await repos.touchOwnerConfig(owner, job.delivery);
  if (!(await servesAnyOf(services, owner))) {
    return log.warn({ owner }, "Ignored an installation: SLIPWAY_ALLOWED_REPOS doesn't include it");
  }
  const all =
    installed.repos === "all"
      ? await unlessMissing(installedRepos(github.client(installationId), installationId))
      : installed.repos;
  const served: RepoRef[] = [];
  for (const repo of all ?? []) {
    if (installed.repos === "all") await repos.forgetRemoval(repo);
    if (!(await isServed(services, repo))) continue;
    await repos.watchedSince(repo, job.receivedAt);
    await noteName(services, repo);
    served.push(repo);
  }
  // Another repository that is stored under one of these names has moved, even if no webhook said so.
  const ids = new Map(served.map(({ owner, repo, repoId }) => [`${owner}/${repo}`.toLowerCase(), repoId]));
  const displaced = (await services.overviews.repositories()).filter(
    ({ owner, repo, repoId }) => (ids.get(`${owner}/${repo}`.toLowerCase()) ?? repoId) !== repoId,
  );
  await inBatches(displaced, (repo) => relocate(services, repo));
  // Adoption takes a call for each repository, and other webhooks mustn't wait for it.
  await workQueues.adopt({ delivery: job.delivery, repos: served });
}

/** The writes that a pull request's first checks take. */
const WRITES_PER_PULL = 4;
/** Under half of the 500 content-creating requests that GitHub allows in an hour. */
const PULLS_PER_HOUR = 60;
const HOUR_MS = 3_600_000;

/** Gives a longer delay at each call, so that first checks use at most half of the allowances for writes. */
export function gentlePace(writesPerMinute: number): () => number {
  if (writesPerMinute === 0) return () => 0;
  const spacingMs = Math.ceil((2 * WRITES_PER_PULL * 60_000) / writesPerMinute);
  const roundMs = Math.max(HOUR_MS, PULLS_PER_HOUR * spacingMs);
  let turns = 0;
  return () => {
    const turn = turns++;
    return Math.floor(turn / PULLS_PER_HOUR) * roundMs + (turn % PULLS_PER_HOUR) * spacingMs;
  };
}

/** Gives pull requests that were already open their checks, and starts the schedules. */
export async function adopt(services: Services, { repos, delivery }: AdoptionJob): Promise<void> {
  const { github, workQueues, settings, log } = services;
  const nextTurn = gentlePace(settings.github.writesPerMinute);
  for (const repo of repos) {
    await askForSync(services, repo, delivery);
    // One deleted repository mustn't keep the other repositories from getting their checks.
    const numbers = await openPullNumbers(github.client(repo.installationId), repo).catch((error: unknown) => {
      if (!isRefusal(error)) throw error;
      log.warn({ err: error, delivery, repository: `${repo.owner}/${repo.repo}` }, "Can't list its pull requests");
      return [];
    });
    for (const number of numbers) await workQueues.forFirstChecks({ pull: { ...repo, number }, delivery }, nextTurn());
  }
}
