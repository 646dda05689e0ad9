import { afterAll, beforeAll, beforeEach, describe, expect, it } from "vitest";
import { reconcileInShadow } from "../../src/jobs/shadow/index.ts";
import { trialOf } from "../../src/policy/runs/flakes.ts";
import { EnvironmentStore } from "../../src/store/environments.ts";
import { FlakeStore } from "../../src/store/flakes.ts";
import { withLease } from "../../src/store/lease.ts";
import { MAX_ENTRIES, ShadowStore } from "../../src/store/shadow.ts";
import { SlotStore } from "../../src/store/slots.ts";
import { startRedis } from "../support/redis.ts";

const repo = { installationId: 1, repoId: 7, owner: "harbour", repo: "greeter" };
let server;
beforeAll(async () => {
  server = await startRedis();
});
beforeEach(() => server.client.flushall());
afterAll(() => server.remove());

it("many workers asking at once hand out no slot twice, and leave nothing once all are freed", async () => {
  const pulls = Array.from({ length: 12 }, (_, number) => ({ ...repo, number }));
  const allAsk = (ids) =>
    withLease(server.client, "test", 60_000, (lease) =>
      Promise.all(pulls.map((pull) => new SlotStore(server.client, 5).request(lease, { pull, ids }))),
    );
  expect((await allAsk(["a", "b"])).flatMap(({ held }) => held)).toHaveLength(5);
  expect(await new SlotStore(server.client, 5).claimants()).toHaveLength(12);
  await allAsk([]);
  expect(await server.client.keys("*")).toEqual([]);
});

describe("flakes", () => {
  const exited = (exitCode, failed = [], tree = "t1") => ({
    kind: "exited",
    exitCode,
    tree,
    results: { tests: { failed: failed.map((name) => ({ name })) } },
  });
  const ran = (outcome, passed = [], work = "make") =>
    new FlakeStore(server.client).record(repo, trialOf("unit", work, outcome, passed));
  const recent = (now) => new FlakeStore(server.client).recent(repo, now);

  it("count a job and its tests once a tree, for 14 days", async () => {
    await ran(exited(1, ["dial", "parse"]));
    await ran(exited(1, ["parse"]), ["dial", "steady"]);
    expect(await recent()).toEqual({ jobs: {}, tests: { "unit\ndial": 1 } });
    for (let again = 0; again < 2; again++) await ran(exited(0), ["dial", "parse", "steady"]);
    await ran(exited(1, [], "t2"));
    await ran(exited(0, [], "t2"));
    expect(await recent()).toEqual({ jobs: { unit: 2 }, tests: { "unit\ndial": 1, "unit\nparse": 1 } });
    expect(await recent(Date.now() + 15 * 86_400_000)).toEqual({ jobs: {}, tests: {} });
    for (const key of await server.client.keys("*")) expect(await server.client.ttl(key)).toBeGreaterThan(0);
  });

  it("are not fixes of the code or the job, nor the cluster's troubles", async () => {
    await ran(exited(1, ["dial"]));
    await ran(exited(0, [], "t2"), ["dial"]);
    await ran(exited(0), ["dial"], "make fixed");
    expect(await recent()).toEqual({ jobs: {}, tests: {} });
    for (const reason of ["lost", "cannot-start", "image-pull"])
      expect(trialOf("unit", "make", { kind: "broken", reason, tree: "t1" }, [])).toBeUndefined();
  });
});

it("shadow mode keeps a repository's latest deeds, each once and with its first time", async () => {
  const store = new ShadowStore(server.client);
  const deeds = (from, length, at) => Array.from({ length }, (_, index) => ({ id: `deed ${from + index}`, at }));
  await store.noteDeeds(repo, deeds(0, MAX_ENTRIES, 1));
  await store.noteDeeds(repo, deeds(MAX_ENTRIES - 1, 3, 2));
  const kept = await store.deeds(repo);
  expect([kept.length, kept.at(-1).id, kept.slice(0, 3).map(({ at }) => at)]).toEqual([
    MAX_ENTRIES,
    "deed 2",
    [2, 2, 1],
  ]);
  expect(await server.client.hlen("slipway:shadow-deeds:7")).toBe(MAX_ENTRIES);
});

it("in shadow mode, a pull request gives up its slots and its place in line, and touches no cluster", async () => {
  const ref = { ...repo, number: 1 };
  const [slots, environments] = [new SlotStore(server.client, 1), new EnvironmentStore(server.client)];
  const cluster = new Proxy({}, { get: () => expect.unreachable("the cluster was used") });
  await withLease(server.client, "test", 60_000, async (lease) => {
    await slots.request(lease, { pull: ref, ids: ["a"] });
    await environments.joinLine(lease, { pull: ref, sinceMs: 1 });
    const ctx = { ref, lease, slots, environments, cluster, clusters: new Map([["main", cluster]]) };
    for (const controller of ["runs", "staging", "queue"]) await reconcileInShadow(ctx, controller);
  });
  expect(await server.client.keys("*")).toEqual([]);
});
