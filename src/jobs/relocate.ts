// Asks GitHub what has become of a repository, and acts on the answer. Webhooks only prompt the question.

import { isAllowed, type Services, servesAnyOf } from "../features/shared/services.ts";
import { GitError } from "../git/run.ts";
import { isGitHubError, rateLimitDelay } from "../github/errors.ts";
import { findInInstallation, listInstallations, type Whereabouts } from "../github/installations.ts";
import { readRepository } from "../github/repository.ts";
import type { PullRef, RepoRef } from "../lib/pull-ref.ts";
import { isShadowed, shadowedName } from "../policy/shadow.ts";
import type { Dormancy, KnownRepo } from "../store/overviews.ts";
import { pushesOf } from "../store/pushes.ts";
import { type Controller, park, parkedReconciles, REPO_CONTROLLERS, unpark } from "../store/queues.ts";

const MAX_FORMER_NAMES = 10;

export const isSamePlace = (a: RepoRef, b: RepoRef): boolean =>
  a.owner === b.owner && a.repo === b.repo && a.installationId === b.installationId;

/** Gives the repository as it is now. Undefined when it is gone or no longer served, and has been released. */
export async function relocate(services: Services, repo: RepoRef): Promise<KnownRepo | undefined> {
  const { overviews, settings, log } = services;
  const known: KnownRepo = (await overviews.repository(repo.repoId)) ?? repo;
  const found = await search(services, known);
  if (!found || (found !== "suspended" && !(await isAllowed(services, found))))
    return void (await release(services, known));

  const place = found === "suspended" ? known : found;
  const reason = found === "suspended" ? found : found.archived ? "archived" : undefined;
  const [from, to] = [`${known.owner}/${known.repo}`, `${place.owner}/${place.repo}`];
  const current: KnownRepo = {
    installationId: place.installationId,
    repoId: place.repoId,
    owner: place.owner,
    repo: place.repo,
    firstName: known.firstName ?? (known.repo === place.repo ? undefined : known.repo),
    formerNames: from === to ? known.formerNames : [...(known.formerNames ?? []), from].slice(-MAX_FORMER_NAMES),
    shadowedAs: isShadowed(settings, { ...place, shadowedAs: undefined })
      ? undefined
      : shadowedName(settings.github.shadow, known),
    dormant: reason && dormancy(reason, known.dormant),
  };
  await overviews.noteRepository(current);
  const changed = !isSamePlace(known, current) || known.dormant?.reason !== reason;
  if (changed) log.info({ from, to, state: reason ?? "active" }, "A repository has changed");
  if (!reason) await enqueueParked(services, current);
  // No webhook tells what was typed during a suspension.
  if (changed && !reason) {
    for (const { number } of await services.repos.openPulls(current))
      await services.workQueues.inBackground({ pull: { ...current, number } });
  }
  return current;
}

const dormancy = (reason: Dormancy["reason"], earlier: Dormancy | undefined): Dormancy => ({
  reason,
  sinceMs: earlier?.sinceMs ?? Date.now(),
  checkedAtMs: Date.now(),
});

async function search(services: Services, repo: RepoRef): Promise<Whereabouts | "suspended" | undefined> {
  const { github } = services;
  const atHome = await findInInstallation(github, repo.installationId, repo.repoId);
  if (typeof atHome === "object") return atHome;
  for (const { id, owner, isSuspended } of await listInstallations(github)) {
    if (id === repo.installationId || isSuspended || !(await servesAnyOf(services, owner))) continue;
    const found = await findInInstallation(github, id, repo.repoId);
    if (typeof found === "object") return found;
  }
  // Releasing a repository cancels every `/merge`, so ask once more first.
  return atHome ?? findInInstallation(github, repo.installationId, repo.repoId, []);
}

export async function enqueueParked({ redis, workQueues }: Services, repo: RepoRef): Promise<void> {
  const parked = await parkedReconciles(redis, repo);
  for (const { lane: controller, number } of parked)
    await workQueues.enqueue(controller, { pull: { ...repo, number } });
  await unpark(redis, repo, parked);
}

/** No closing webhook will come any more, so enqueue every controller to release what it holds. */
async function release(services: Services, known: KnownRepo): Promise<void> {
  const { repos, overviews, mergeQueues, workQueues, log } = services;
  const repo = { ...known, dormant: undefined };
  log.info({ repository: `${repo.owner}/${repo.repo}` }, "A repository is gone or no longer served");
  await repos.stopWatching(repo);
  // Clear `dormant`, or the reconciles would park again. Forget the repository last, so a sweep can finish this.
  await overviews.noteRepository(repo);
  await mergeQueues.forget(repo);
  for (const { number } of await repos.openPulls(repo)) await workQueues.enqueue("pull", { pull: { ...repo, number } });
  for (const controller of [...REPO_CONTROLLERS, "runs"] as const)
    await workQueues.enqueue(controller, { pull: pushesOf(repo) });
  await enqueueParked(services, repo);
  await overviews.forgetRepository(repo);
}

// Timers, queued jobs and cluster objects may hold a repository's old name. A reconcile needs the current name.

class RepositoryChanged extends Error {}

/** The pull request under its repository's current name and installation. If that is dormant, parks the reconcile. */
export async function locate(
  { overviews, redis }: Services,
  controller: Controller,
  ref: PullRef,
): Promise<PullRef | undefined> {
  const known = await overviews.repository(ref.repoId);
  if (!known) return ref;
  if (known.dormant) return void (await park(redis, controller, ref));
  return { ...known, number: ref.number };
}

/** Throws unless `ref` still names its repository. Call before giving up, or acting on a name alone. */
export async function assertUnmoved(services: Services, ref: RepoRef): Promise<void> {
  const { github, repos } = services;
  if (await repos.wasRemoved(ref)) return;
  const { owner, repo } = ref;
  const found = await readRepository(await github.repo(ref));
  if (found?.id === ref.repoId && found.fullName === `${owner}/${repo}` && !found.isArchived) return;
  if (await hasChanged(services, ref)) throw new RepositoryChanged(`${owner}/${repo} has moved, gone or been archived`);
  if (found?.id !== ref.repoId) throw new Error(`GitHub's answers disagree about where ${owner}/${repo} is`);
}

/** Whether a reconcile failed because its repository has moved or gone dormant. If so, it is enqueued again. */
export async function explainsFailure(
  services: Services,
  controller: Controller,
  ref: PullRef,
  error: unknown,
): Promise<boolean> {
  try {
    const used = (await services.overviews.repository(ref.repoId)) ?? ref;
    const isExplained =
      error instanceof RepositoryChanged ||
      (mayMeanChange(error) && !(await services.repos.wasRemoved(ref)) && (await hasChanged(services, used)));
    if (isExplained) await services.workQueues.enqueue(controller, { pull: ref });
    return isExplained;
  } catch (err) {
    services.log.warn({ err, repository: `${ref.owner}/${ref.repo}` }, "Can't tell whether the repository has moved");
    return false;
  }
}

const mayMeanChange = (error: unknown): boolean =>
  error instanceof GitError ||
  (error instanceof Error && error.name === "GraphqlResponseError") ||
  (isGitHubError(error, 401, 403, 404, 410) && rateLimitDelay(error) === undefined);

async function hasChanged(services: Services, ref: RepoRef): Promise<boolean> {
  const current = await relocate(services, ref);
  return !current || current.dormant !== undefined || !isSamePlace(current, ref);
}
