import { Worker } from "bullmq";
import { expect, it, onTestFinished } from "vitest";
import { until } from "../../playground/until.ts";
import { nextTickMs } from "../../src/config/triggers.ts";
import { openQueue, QUEUE_PREFIX, TICKS_QUEUE } from "../../src/store/queues.ts";
import { Schedulers, tickOf } from "../../src/store/schedulers.ts";
import { startRedis } from "../support/redis.ts";

const repo = { installationId: 1, repoId: 7, owner: "harbour", repo: "crane" };

it("gives two workers one tick for all that an outage missed, and then keeps to its times", async () => {
  const redis = await startRedis();
  const queue = openQueue(TICKS_QUEUE, redis.client);
  const workers = [];
  onTestFinished(async () => {
    await Promise.all([queue, ...workers].map((each) => each.close()));
    await redis.remove();
  });
  const schedulers = new Schedulers(queue);
  const timing = { everyMs: 200, offsetMs: 70 };
  await schedulers.keep(repo, "soak", timing);
  const [{ next: first }] = await queue.getJobSchedulers();
  await until("five ticks have been missed", () => Date.now() > first + 4 * timing.everyMs);
  await schedulers.keep(repo, "soak", timing);

  const [backAtMs, ticks] = [Date.now(), []];
  const options = { connection: redis.client, prefix: QUEUE_PREFIX };
  workers.push(...[1, 2].map(() => new Worker(TICKS_QUEUE, async (job) => ticks.push(tickOf(job).dueAtMs), options)));
  await until("it has ticked three times", () => ticks.length >= 3);
  expect(ticks.filter((atMs) => atMs < backAtMs)).toEqual([first]);
  expect(ticks).toEqual([...new Set(ticks.map((atMs) => nextTickMs(timing, atMs - 1)))]);
});
