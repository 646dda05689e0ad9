// Notes when a repository enters and leaves shadow mode. Only a restart tells, so whoever meets the repository looks.

import type { Services } from "../../features/shared/services.ts";
import type { RepoRef } from "../../lib/pull-ref.ts";
import { isInShadow, isShadowed, type ShadowPeriod } from "../../policy/shadow.ts";
import { pushesOf } from "../../store/pushes.ts";
import { REPO_CONTROLLERS } from "../../store/queues.ts";

/** Until this worker started, nobody could expect it to act on a command. */
const STARTED_AT = Math.floor(performance.timeOrigin / 1000);

/** Gives the repository's latest period in shadow mode, if it has had one. */
export async function followShadow(services: Services, named: RepoRef): Promise<ShadowPeriod | undefined> {
  const { shadows, overviews, settings, workQueues, log } = services;
  const stored = await shadows.period(named);
  const isNamed = isShadowed(settings, named);
  if (isNamed === isInShadow(stored)) return stored;
  // A late webhook, or GitHub's list, lacks the name by which the repository is known.
  const repo = (await overviews.repository(named.repoId)) ?? named;
  const shadowed = isNamed || isShadowed(settings, repo);
  if (shadowed === isInShadow(stored)) return stored;

  const period =
    stored && !shadowed
      ? { since: stored.since, until: Math.max(STARTED_AT, stored.since) }
      : { since: Math.floor(Date.now() / 1000) };
  // Before saving, so that a crash repeats this. No webhook says that every open pull request needs another look.
  await workQueues.adopt({ delivery: "shadow", repos: [repo] });
  if (!shadowed)
    for (const controller of [...REPO_CONTROLLERS, "runs"] as const)
      await workQueues.enqueue(controller, { pull: pushesOf(repo) });
  // Its old name may yet be shadowed for another repository.
  if (!shadowed && repo.shadowedAs) await overviews.noteRepository({ ...repo, shadowedAs: undefined });
  await shadows.savePeriod(repo, period);
  log.info({ repository: `${repo.owner}/${repo.repo}` }, shadowed ? "Entered shadow mode" : "Left shadow mode");
  return period;
}
