import { Queue, Worker } from "bullmq";
import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished } from "vitest";
import { until } from "../../playground/until.ts";
import { LeaseLost, withLease } from "../../src/store/lease.ts";
import { PullStore } from "../../src/store/pulls.ts";
import { QUEUE_PREFIX, WorkQueues } from "../../src/store/queues.ts";
import { startRedis } from "../support/redis.ts";

const pull = { installationId: 1, repoId: 7, owner: "harbour", repo: "greeter", number: 3 };
const MINUTE = 60_000;
let server;
let redis;
beforeAll(async () => {
  server = await startRedis();
  redis = server.client;
});
beforeEach(() => redis.flushall());
afterAll(() => server.remove());

const isLost = (lease) => {
  try {
    lease.assertHeld();
    return false;
  } catch (error) {
    return error instanceof LeaseLost;
  }
};

describe("a lease", () => {
  it("has one holder at a time, and is free again after a failure", async () => {
    const failing = withLease(redis, "a", MINUTE, async () => {
      expect(await withLease(redis, "a", MINUTE, async () => "second")).toBe("busy");
      expect(await withLease(redis, "b", MINUTE, async () => "other")).toBe("other");
      throw new Error("broken");
    });
    await expect(failing).rejects.toThrow("broken");
    expect(await withLease(redis, "a", MINUTE, async () => "next")).toBe("next");
  });

  it("stops the writes of a holder that lost it, and leaves its successor alone", async () => {
    await withLease(redis, "a", 400, async (lease) => {
      await redis.set("slipway:lease:a", "successor");
      await expect(lease.write([["SET", "written", "1"]])).rejects.toThrow(LeaseLost);
      await until("the holder knows", () => isLost(lease));
    });
    expect(await redis.mget("written", "slipway:lease:a")).toEqual([null, "successor"]);
  });

  it("counts as lost while Redis can't confirm it", async () => {
    await withLease(redis, "a", 400, async (lease) => {
      server.signal("SIGSTOP");
      const lost = until("the holder gives up", () => isLost(lease)).finally(() => server.signal("SIGCONT"));
      expect(await lost).toBe(true);
    });
  });
});

describe("requests to reconcile", () => {
  function open() {
    const options = { connection: redis, prefix: QUEUE_PREFIX };
    const workQueues = new WorkQueues(redis);
    const queue = new Queue("pull", options);
    onTestFinished(() => Promise.all([workQueues.close(), queue.close()]));
    return { workQueues, queue, options };
  }

  it("collapse while waiting, and cause one more pass when they come during one", async () => {
    const { workQueues, queue, options } = open();
    for (let count = 0; count < 5; count++) await workQueues.enqueue("pull", { pull, delivery: "before" });
    const passes = [];
    const worker = new Worker(
      "pull",
      async ({ data }) => {
        if (passes.push(data.delivery) > 1) return;
        for (let count = 0; count < 5; count++) await workQueues.enqueue("pull", { pull, delivery: "during" });
      },
      { ...options, concurrency: 4 },
    );
    onTestFinished(() => worker.close());
    await until("the queue is empty", async () => (await queue.getJobCountByTypes("waiting", "active")) === 0);
    expect(passes).toEqual(["before", "during"]);
  });

  it("aren't swallowed by a timer, and a timer replaces the last", async () => {
    const { workQueues, queue } = open();
    await workQueues.enqueueAfter("pull", { pull, delivery: "first" }, MINUTE);
    await workQueues.enqueueAfter("pull", { pull, delivery: "second" }, MINUTE);
    await workQueues.enqueue("pull", { pull });
    expect((await queue.getDelayed()).map(({ data }) => data.delivery)).toEqual(["second"]);
    expect(await queue.getWaitingCount()).toBe(1);
  });

  it("that are to be tried again aren't put off by another pass's timer", async () => {
    const { workQueues, queue } = open();
    await workQueues.retry("pull", { pull, delivery: "retry" }, MINUTE);
    await workQueues.enqueueAfter("pull", { pull, delivery: "expiry" }, 60 * MINUTE);
    expect((await queue.getDelayed()).map(({ data }) => data.delivery).sort()).toEqual(["expiry", "retry"]);
  });
});

describe("a pull request's state", () => {
  it("tells a reconcile that the one before it never ended", async () => {
    const pulls = new PullStore(redis);
    await withLease(redis, "a", MINUTE, async (lease) => {
      const begin = async (controller) => Object.values(await pulls.beginReconcile(lease, controller, pull));
      expect(await begin("pull")).toEqual([false, false]);
      expect(await begin("runs")).toEqual([false, false]);
      expect(await begin("pull")).toEqual([true, true]);
      await pulls.holdReconcile(lease, "pull", pull);
      expect(await begin("pull")).toEqual([true, false]);
      await pulls.endReconcile(lease, "pull", pull);
      expect(await begin("pull")).toEqual([false, false]);
    });
  });

  it("expires once it is closed and stays when it is reopened, while unread notes always expire", async () => {
    const pulls = new PullStore(redis);
    await pulls.addToInbox(pull, [{ type: "activity" }]);
    const expires = () =>
      Promise.all(["record", "inbox"].map(async (part) => (await redis.ttl(`slipway:${part}:7-3`)) > 0));
    await withLease(redis, "a", MINUTE, async (lease) => {
      await pulls.saveRecord(lease, pull, {});
      await pulls.setRetention(lease, pull, false);
      expect(await expires()).toEqual([true, true]);
      await pulls.setRetention(lease, pull, true);
      expect(await expires()).toEqual([false, true]);
    });
  });
});
