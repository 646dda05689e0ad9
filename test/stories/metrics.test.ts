import { readFile } from "node:fs/promises";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { Bot } from "../../playground/bot.ts";
import { freePort, listenOnLoopback } from "../../playground/listen.ts";
import { readSettings } from "../../src/config/settings.ts";
import { createLog } from "../../src/lib/log.ts";
import { EnvironmentStore } from "../../src/store/environments.ts";
import { withLease } from "../../src/store/lease.ts";
import { SlotStore } from "../../src/store/slots.ts";
import { startMetrics } from "../../src/web/metrics/index.ts";
import { startRedis } from "../support/redis.ts";
import { until, useStage } from "../support/stage.ts";

const stage = useStage({ bot: false });
let redis;
beforeAll(async () => {
  redis = await startRedis();
  stage.playground.env.REDIS_URL = redis.url;
});
afterAll(() => redis.remove());

/** Starts a replica, and gives a way to scrape it. */
async function serve(role, env = {}) {
  const bot = new Bot(stage.playground.env, stage.playground.dir);
  onTestFinished(() => bot.stop("SIGKILL"));
  const port = String(await freePort());
  await bot.start({ ...env, SLIPWAY_METRICS_PORT: port }, ["--role", role]);
  await until("it serves metrics", () => bot.logs().includes("Serving metrics"));
  return async () => {
    const text = await (await fetch(`http://127.0.0.1:${port}/metrics`, { signal: AbortSignal.timeout(8000) })).text();
    const samples = [...text.matchAll(/^slipway_(\S+) (\S+)$/gm)].map(([, name, value]) => [name, Number(value)]);
    return { text, ...Object.fromEntries(samples) };
  };
}

const namesIn = (text, pattern) => [...new Set([...text.matchAll(pattern)].map(([, name]) => name))].sort();

it("shows a backlog without workers, a command's way through, and the loss of Redis", async () => {
  const web = await serve("web");
  const repo = await stage.repository();
  const { pr } = await stage.open(repo, { settle: false });
  await fetch(`${stage.playground.slipway}/api/github/webhooks`, { method: "POST", body: "{}" });
  await stage.playground.hub.webhooksSettled();
  const waiting = await web();
  expect(waiting['webhooks_total{result="bad_signature"}']).toBe(1);
  expect(waiting['webhooks_total{result="accepted"}']).toBeGreaterThan(0);
  expect(waiting.webhook_duration_seconds_count).toBe(waiting['webhooks_total{result="accepted"}']);
  expect(waiting['queue_jobs{queue="events",state="waiting"}']).toBeGreaterThan(1);
  expect(waiting['queue_oldest_waiting_seconds{queue="events"}']).toBeGreaterThan(0);
  expect(await (await fetch(`${stage.playground.slipway}/metrics`)).text()).not.toContain("slipway_webhooks_total");

  const worker = await serve("worker", { PORT: String(await freePort()) });
  await stage.settled(pr);
  await stage.control("POST", "faults", { kind: "error", status: 502, path: `/${repo.ref.repo}/rules/`, times: 1 });
  const began = Math.floor(Date.now() / 1000);
  await pr.comment("wes", "/hold");
  await until("the command is counted", async () => (await worker()).command_latency_seconds_count === 1);
  await stage.settled(pr);
  const worked = await worker();
  expect(worked.command_latency_seconds_sum).toBeGreaterThan(0);
  expect(worked.command_latency_seconds_sum).toBeLessThan(Date.now() / 1000 - began);
  expect(worked).toMatchObject({
    redis_up: 1,
    command_latency_seconds_count: 1,
    'webhooks_total{result="accepted"}': 0,
    'github_requests_total{status="502"}': 1,
    'passes_total{lane="pull",outcome="failed"}': 1,
    'queue_oldest_waiting_seconds{queue="events"}': 0,
  });
  expect(worked['github_requests_total{status="304"}']).toBeGreaterThan(0);
  expect(worked.text).toMatch(/^slipway_github_quota_remaining\{installation="\d+",resource="core"\} 49\d\d$/m);
  expect(worked.text).not.toMatch(new RegExp(`${repo.ref.owner}|${repo.ref.repo}`));

  const served = namesIn(worked.text, /^# TYPE (slipway_\w+)/gm);
  const namedBy = async (path) => namesIn(await readFile(path, "utf8"), /\b(slipway_\w+?)(_bucket)?\b/g);
  expect(await namedBy("docs/operating/running.md")).toEqual(served);
  const alerted = await namedBy("deploy/alerts.yaml");
  expect(alerted).toContain("slipway_redis_up");
  expect(served).toEqual(expect.arrayContaining(alerted));

  await withLease(redis.client, "test", 10_000, async (lease) => {
    const pull = { ...repo.ref, installationId: 1, repoId: 999, number: 1 };
    const environments = new EnvironmentStore(redis.client);
    await new SlotStore(redis.client, 1).request(lease, { pull, ids: ["a", "b", "c"] });
    for (const number of [1, 2]) await environments.claim(lease, { ...pull, number });
    await environments.joinLine(lease, { pull, pool: ["spare"], sinceMs: 0 });
  });
  const shared = { runs_running: 1, runs_waiting: 2, staging_environments: 2, staging_waiting: 1 };
  expect([await web(), await worker()]).toMatchObject([shared, shared]);

  redis.signal("SIGSTOP");
  const frozen = await web();
  await redis.kill();
  for (const scrape of [frozen, await web()]) {
    expect(scrape).toMatchObject({ redis_up: 0, 'webhooks_total{result="bad_signature"}': 1 });
    expect(scrape.text).not.toContain("slipway_queue_jobs");
  }
  await redis.start();
  await until("Redis is read again", async () => (await web()).runs_waiting === 2);
});

it("refuses the public port, and one that is taken", async () => {
  const { env } = stage.playground;
  const { server, port } = await listenOnLoopback();
  onTestFinished(() => void server.close());
  const start = (SLIPWAY_METRICS_PORT) =>
    startMetrics(readSettings({ ...env, SLIPWAY_METRICS_PORT }), redis.client, createLog("silent"));
  await expect(start(env.PORT)).rejects.toThrow("SLIPWAY_METRICS_PORT is the same as PORT");
  await expect(start(String(port))).rejects.toThrow(/EADDRINUSE.*Set SLIPWAY_METRICS_PORT to a free port/);
});
