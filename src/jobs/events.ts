// Processes one job of the events queue, a webhook or a burst of them, and enqueues the controllers concerned.

import type { Job } from "bullmq";
import { isAbsent } from "../features/ci/plan/push-builds.ts";
import { noteBranchPush } from "../features/ci/schedules/prompts.ts";
import { isServed, type Services } from "../features/shared/services.ts";
import { allFinished, groupBy } from "../lib/collections.ts";
import { pullKey, type RepoRef } from "../lib/pull-ref.ts";
import { SURGE_INTERVAL_MS } from "../lib/surge.ts";
import { isShadowed } from "../policy/shadow.ts";
import type { EventsJob } from "../store/event-queue.ts";
import { hasCommands, type InboxEvent } from "../store/pull-record.ts";
import { PUSHES_NUMBER, pushesOf } from "../store/pushes.ts";
import type { Controller, ReconcileRequest, WebhookEvent, WebhookJob } from "../store/queues.ts";
import { hasGreenGate } from "../store/repos.ts";
import { opened, type Versioned, versioned } from "../store/store.ts";
import { followInstallation, noteName } from "./installations.ts";

/** A failed event holds up no other event, and the job is retried with only the failed events. */
export async function runEvents(services: Services, job: Job<Versioned<EventsJob>>): Promise<void> {
  const stored = opened<EventsJob>(job.data);
  const known = new Set<string>();
  const requests: Enqueuing[] = [];
  const failures: { event: WebhookJob; error: unknown }[] = [];
  for (const event of "events" in stored ? stored.events : [stored]) {
    // Skip duplicates: every check on a commit, for example, gives the same event.
    const json = JSON.stringify(event.happening);
    if (known.has(json)) continue;
    const log = services.log.child({ delivery: event.delivery });
    try {
      requests.push(...(await follow({ ...services, log }, event, known)));
      known.add(json);
    } catch (error) {
      log.warn({ err: error }, "An event failed");
      failures.push({ event, error });
    }
  }
  await enqueue(services, requests);

  const [first] = failures;
  if (!first) return;
  await job.updateData(versioned(failures.length === 1 ? first.event : { events: failures.map(({ event }) => event) }));
  throw first.error;
}

/** `known` holds, as JSON, the events that this job has handled and the repositories that it found served. */
async function follow(services: Services, job: WebhookJob, known: Set<string>): Promise<Enqueuing[]> {
  const { happening: event, delivery } = job;
  if (!("repo" in event)) {
    known.clear();
    await followInstallation(services, job, event);
    return [];
  }
  const { repo } = event;
  if (event.type === "branch" && repo.repo === ".github") await services.repos.touchOwnerConfig(repo.owner, delivery);
  const name = JSON.stringify(repo);
  if (!known.has(name) && !(await admit(services, repo, job))) return [];
  known.add(name);
  return requestsFor(services, event, delivery);
}

/** Enqueues each controller once, and all in parallel, since Redis syncs to disk for each round trip. */
async function enqueue({ redis, pulls, workQueues, surges, throttle }: Services, requests: Enqueuing[]): Promise<void> {
  const groups = groupBy(requests, ({ controller, pull }) => `${controller} ${pullKey(pull)}`);
  await allFinished(
    [...groups].map(async ([key, group]) => {
      const { controller, pull, delivery } = group.at(-1) ?? group[0];
      const events = group.flatMap((each) => each.events);
      const [isGreen] = await Promise.all([
        controller === "pull" && hasGreenGate(redis, pull),
        pulls.addToInbox(pull, events),
        events.some(hasCommands) && throttle.hurry(controller, pull),
      ]);
      if (!events.some(hasCommands) && surges.isExcessive(key))
        await workQueues.within(controller, { pull, delivery }, SURGE_INTERVAL_MS);
      else if (isGreen) {
        await throttle.givePrecedence(pull);
        await workQueues.urgently({ pull, delivery });
      } else await workQueues.enqueue(controller, { pull, delivery });
    }),
  );
}

interface Enqueuing extends ReconcileRequest {
  controller: Controller;
  /** Events for the inbox of the issue or pull request. */
  events: InboxEvent[];
}

type InRepository = Extract<WebhookEvent, { repo: RepoRef }>;

/** Answers whether the repository is served, and starts to watch it if so. */
async function admit(services: Services, repo: RepoRef, { receivedAt }: WebhookJob): Promise<boolean> {
  if (await isServed(services, repo)) {
    await Promise.all([services.repos.watchedSince(repo, receivedAt), noteName(services, repo)]);
    return true;
  }
  services.log.warn(
    { repository: `${repo.owner}/${repo.repo}` },
    "Ignored: SLIPWAY_ALLOWED_REPOS doesn't include it, or the App was removed from it",
  );
  return false;
}

async function requestsFor(services: Services, event: InRepository, delivery: string): Promise<Enqueuing[]> {
  const { repos, github } = services;
  const about = (controller: Controller, number: number, events: InboxEvent[] = []): Enqueuing => ({
    controller,
    pull: { ...event.repo, number },
    delivery,
    events,
  });
  switch (event.type) {
    case "issue":
      return [about("issue", event.number, event.notes)];
    case "pull": {
      const isEcho = event.echoable && event.sender === (await github.identity()).login;
      return isEcho ? [] : [about("pull", event.number, event.notes)];
    }
    case "commit": {
      const [controllers, numbers] = await Promise.all([
        repoControllers(services, event, delivery),
        repos.noteReport(event.repo, event.sha),
      ]);
      return [...controllers, ...numbers.map((number) => about("pull", number, event.notes))];
    }
    case "tag": {
      const { repo, forPushes } = event;
      await services.pushes.addToInbox(repo, forPushes);
      if (forPushes.type !== "pushed" || isAbsent(forPushes.after) || isShadowed(services.settings, repo))
        return [about("push", PUSHES_NUMBER)];
      await services.pushes.noteTag(repo, forPushes.branch);
      return [about("push", PUSHES_NUMBER), about("release", PUSHES_NUMBER)];
    }
    case "branch": {
      await noteBranchPush(services, event, delivery);
      const [controllers, open, tags] = await Promise.all([
        repoControllers(services, event, delivery),
        repos.openPulls(event.repo),
        event.isDefault ? services.pushes.tagsToRelease(event.repo) : [],
      ]);
      if (tags.length > 0) controllers.push(about("release", PUSHES_NUMBER));
      // The default branch holds the configuration of every pull request.
      const isBase = open.some(({ baseBranch }) => event.isDefault || baseBranch === event.branch);
      return isBase ? [...controllers, about("base", PUSHES_NUMBER)] : controllers;
    }
  }
}

async function repoControllers(
  { pushes, mergeQueues }: Services,
  event: Extract<WebhookEvent, { type: "commit" | "branch" }>,
  delivery: string,
): Promise<Enqueuing[]> {
  const { repo, forPushes } = event;
  if (forPushes) await pushes.addToInbox(repo, forPushes);
  const concernsQueue = (await mergeQueues.record(repo))?.branches.some(({ branch, candidates }) =>
    event.type === "commit"
      ? candidates.some(({ commit }) => commit === event.sha)
      : event.isDefault || branch === event.branch,
  );
  const controllers: Controller[] = forPushes ? ["push"] : [];
  if (concernsQueue) controllers.push("queue");
  return controllers.map((controller) => ({ controller, pull: pushesOf(repo), delivery, events: [] }));
}
