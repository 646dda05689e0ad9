import { expect, it, onTestFinished } from "vitest";
import { runEvents } from "../../src/jobs/events.ts";
import { createLog } from "../../src/lib/log.ts";
import { Surges } from "../../src/lib/surge.ts";
import { OverviewStore } from "../../src/store/overviews.ts";
import { PullStore } from "../../src/store/pulls.ts";
import { openQueue, WorkQueues } from "../../src/store/queues.ts";
import { RepoStore } from "../../src/store/repos.ts";
import { ThrottleStore } from "../../src/store/throttle.ts";
import { startRedis } from "../support/redis.ts";

it("twenty requests go through at once, and then none until a second has been quiet", () => {
  const surges = new Surges();
  const passed = (key, at) => Array.from({ length: 50 }, () => surges.isExcessive(key, at)).filter((is) => !is).length;
  expect([0, 900, 1800, 2700, 4000, 60_000].map((at) => passed("one", at))).toEqual([20, 0, 0, 0, 4, 20]);
  expect(passed("other", 60_000)).toBe(20);
});

it("in a surge, webhooks share one timer, and a command still enqueues the pull request at once", async () => {
  const { client, remove } = await startRedis();
  const [workQueues, queue] = [new WorkQueues(client), openQueue("pull", client)];
  onTestFinished(() => Promise.all([workQueues.close(), queue.close()]).then(remove));
  const services = {
    redis: client,
    throttle: new ThrottleStore(client, { writesPerMinute: 60, writesPerHour: 500 }),
    ...{ workQueues, pulls: new PullStore(client), repos: new RepoStore(client), overviews: new OverviewStore(client) },
    ...{
      log: createLog("silent"),
      settings: { allowedRepos: ["harbour"], github: {} },
      surges: { isExcessive: () => true },
    },
  };
  const repo = { installationId: 1, repoId: 7, owner: "harbour", repo: "greeter" };
  async function comment(delivery, ...calls) {
    const happening = { type: "pull", repo, number: 3, notes: [{ type: "message", message: { id: delivery, calls } }] };
    await runEvents(services, { data: { v: 1, delivery, receivedAt: 1, happening } });
    const lists = await Promise.all([queue.getWaiting(), queue.getDelayed()]);
    return lists.flat().map(({ name, data }) => `${name} for ${data.delivery}`);
  }
  expect(await comment("a")).toEqual(["timer for a"]);
  expect(await comment("b")).toEqual(["timer for a"]);
  expect(await comment("c", { name: "hold", args: "" })).toContain("pass for c");
  expect((await services.pulls.inbox({ ...repo, number: 3 })).events).toHaveLength(3);
});
