import { beforeEach, expect, it, onTestFinished } from "vitest";
import { runEvents } from "../../src/jobs/events.ts";
import { createLog } from "../../src/lib/log.ts";
import { Surges } from "../../src/lib/surge.ts";
import { connectImpatiently } from "../../src/store/connection.ts";
import { EventQueue } from "../../src/store/event-queue.ts";
import { OverviewStore } from "../../src/store/overviews.ts";
import { PullStore } from "../../src/store/pulls.ts";
import { EVENTS_QUEUE, openQueue } from "../../src/store/queues.ts";
import { RepoStore } from "../../src/store/repos.ts";
import { startRedis } from "../support/redis.ts";

const log = createLog("silent");
const repoNamed = (repo) => ({ installationId: 1, repoId: repo.charCodeAt(0), owner: "harbour", repo });
/** By default, each is about a repository of its own, which has the delivery's name. */
const event = (delivery, { repo = delivery, number = 1, notes = [] } = {}) => ({
  delivery,
  receivedAt: 1,
  happening: { type: "pull", repo: repoNamed(repo), number, notes, sender: "wes", echoable: false },
});
let redis;
let events;
let queue;

beforeEach(async () => {
  redis = await startRedis();
  const connection = connectImpatiently(redis.url, log);
  await new Promise((resolve) => connection.once("ready", resolve));
  events = new EventQueue(connection);
  queue = openQueue(EVENTS_QUEUE, redis.client);
  onTestFinished(async () => {
    await queue.close();
    connection.disconnect();
    await redis.remove();
  });
});

/** Works off a job, with trouble for the repositories in `failing`. Gives whom it woke, and its error. */
async function attempt({ id }, failing = "") {
  const woken = [];
  const repos = new RepoStore(redis.client);
  repos.wasRemoved = async ({ repo }) => (failing.includes(repo) ? Promise.reject(new Error(`${repo} failed`)) : false);
  const services = {
    log,
    redis: redis.client,
    repos,
    surges: new Surges(),
    settings: { allowedRepos: ["harbour"], github: {} },
    pulls: new PullStore(redis.client),
    overviews: new OverviewStore(redis.client),
    workQueues: { enqueue: async (_controller, { pull }) => woken.push(`${pull.repo}${pull.number}`) },
  };
  const error = await runEvents(services, await queue.getJob(id)).catch(({ message }) => message);
  return [woken.sort().join(" "), error];
}

it("stores a burst in one job, in order, and tries again only what failed", async () => {
  await Promise.all([..."abcde"].map((delivery) => events.add(event(delivery))));
  const [lone, group, ...others] = await queue.getWaiting();
  expect(lone.data).toEqual({ v: 1, ...event("a") });
  expect(others).toEqual([]);
  expect(group.data.events.map(({ delivery }) => delivery)).toEqual([..."bcde"]);

  expect(await attempt(lone)).toEqual(["a1", undefined]);
  expect(await attempt(group, "bd")).toEqual(["c1 e1", "b failed"]);
  expect(await attempt(group, "d")).toEqual(["b1", "d failed"]);
  expect(await attempt(group)).toEqual(["d1", undefined]);
});

it("enqueues each pull request of a burst once, with all its inbox events", async () => {
  const closing = (at) => event(`${at}`, { repo: "a", number: at % 2, notes: [{ type: "closed", at }] });
  await Promise.all([0, 1, 2, 3, 4, 5].map((at) => events.add(closing(at))));
  const [, group] = await queue.getWaiting();
  expect(await attempt(group)).toEqual(["a0 a1", undefined]);
  const inbox = await new PullStore(redis.client).inbox({ ...repoNamed("a"), number: 1 });
  expect(inbox.events.map(({ at }) => at).sort()).toEqual([1, 3, 5]);
});

it("refuses a whole burst within one time limit while Redis is frozen, and then carries on", async () => {
  await events.add(event("before"));
  redis.signal("SIGSTOP");
  const burst = Array.from({ length: 250 }, (_, index) => events.add(event(`${index}`)).catch(() => "refused"));
  await burst[0];
  redis.signal("SIGCONT");
  expect(new Set(await Promise.all(burst))).toEqual(new Set(["refused"]));

  await events.add(event("after"));
  expect((await queue.getWaiting()).at(-1).data.delivery).toBe("after");
});
