// What sets the schedule controller going: ticks, pushes, installations and the sweep. None of them calls GitHub.
import { randomUUID } from "node:crypto";
import type { ListedRepo } from "../../../github/installations.ts";
import { inBatches } from "../../../lib/collections.ts";
import type { RepoRef } from "../../../lib/pull-ref.ts";
import { pushesOf } from "../../../store/pushes.ts";
import type { WebhookEvent } from "../../../store/queues.ts";
import type { TickJob } from "../../../store/schedulers.ts";
import type { Services } from "../../shared/services.ts";
import { isAbsent } from "../plan/push-builds.ts";
import { sweepPrompt } from "./plan/sweep.ts";

/** Many schedules tick at the same moment, and one reconcile can start them all. */
const GATHER_TICKS_MS = 250;

export async function noteTick(
  { schedules, workQueues }: Services,
  { repo, schedule, dueAtMs }: TickJob & { dueAtMs: number },
): Promise<void> {
  await schedules.noteTick(repo, schedule, dueAtMs);
  await workQueues.within("schedule", { pull: pushesOf(repo) }, GATHER_TICKS_MS);
}

export async function askForSync({ schedules, workQueues }: Services, repo: RepoRef, delivery: string): Promise<void> {
  await schedules.prompt(repo, "webhook", randomUUID());
  await workQueues.enqueue("schedule", { pull: pushesOf(repo), delivery });
}

export async function noteBranchPush(
  services: Services,
  { repo, isDefault, forPushes: push }: Extract<WebhookEvent, { type: "branch" }>,
  delivery: string,
): Promise<void> {
  const comesOrGoes = push?.type === "pushed" && [push.before, push.after].some(isAbsent);
  if (isDefault || (comesOrGoes && (await services.schedules.record(repo))?.synced?.followsBranches))
    await askForSync(services, repo, delivery);
}

/** Goes by the installation's list of repositories, which the sweep has read anyway. */
export async function sweepSchedules(
  { schedules, workQueues }: Services,
  served: RepoRef[],
  listing: ListedRepo[],
): Promise<void> {
  const versions = new Map(listing.map(({ ref, version }) => [`${ref.owner}/${ref.repo}`.toLowerCase(), version]));
  await inBatches(served, async (repo) => {
    const prompt = sweepPrompt(repo, (await schedules.record(repo))?.synced, versions, Date.now());
    if (!prompt) return;
    await schedules.prompt(repo, "sweep", prompt);
    await workQueues.enqueue("schedule", { pull: pushesOf(repo) });
  });
}
