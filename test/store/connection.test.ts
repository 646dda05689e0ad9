import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { createServer } from "node:tls";
import { Worker } from "bullmq";
import { beforeEach, expect, inject, it, onTestFinished } from "vitest";
import { freePort } from "../../playground/listen.ts";
import { until } from "../../playground/until.ts";
import { createLog } from "../../src/lib/log.ts";
import { connectPatiently } from "../../src/store/connection.ts";
import { FlakeStore } from "../../src/store/flakes.ts";
import { openQueue, QUEUE_PREFIX } from "../../src/store/queues.ts";
import { slipway, useFolders } from "../support/cli.ts";
import { REFUSALS, startRedis } from "../support/redis.ts";
import { makeCertificate } from "../support/sentinel.ts";

const SOON = { timeoutMs: 15_000 };
const folder = useFolders();
let redis;
let connection;

beforeEach(async () => {
  redis = await startRedis();
  connection = connectPatiently(redis.url, createLog("silent"));
  await connection.ping();
  onTestFinished(async () => {
    connection.disconnect();
    await redis.remove();
  });
});

const refused = (code) =>
  until(`Redis has said ${code}`, async () => (await redis.client.info("errorstats")).includes(code), SOON);

/** Plain commands, scripts and one of BullMQ's, which all count how often they are done. */
function writeInEveryWay() {
  const queue = openQueue("work", connection);
  onTestFinished(() => queue.close());
  return Promise.allSettled([
    ...Array.from({ length: 20 }, () => connection.incr("plain")),
    connection.eval(`redis.call("INCR", KEYS[1]) redis.call("INCR", KEYS[1])`, 1, "scripted"),
    queue.add("job", {}),
  ]);
}

async function expectEachDoneOnce(writes) {
  expect((await writes).filter(({ status }) => status === "rejected")).toEqual([]);
  expect(await redis.client.mget("plain", "scripted", `${QUEUE_PREFIX}:work:id`)).toEqual(["20", "2", "1"]);
}

it("takes what a demoted primary refused to the new one, once", async () => {
  const warnings = [];
  const note = (warning) => warnings.push(warning);
  process.on("warning", note);
  onTestFinished(() => process.off("warning", note));
  let writes;
  await redis.failOver(async () => {
    writes = writeInEveryWay();
    await refused("READONLY");
  });
  await expectEachDoneOnce(writes);
  expect(warnings).toEqual([]);
});

it.each(Object.keys(REFUSALS))("waits out %s, and then writes once", async (code) => {
  const mend = await REFUSALS[code](redis.client);
  const writes = writeInEveryWay();
  await refused(code);
  await mend();
  await expectEachDoneOnce(writes);
});

it("doesn't wait on an error that time won't mend", async () => {
  await connection.set("text", "OOM");
  await expect(connection.lpush("text", "one")).rejects.toThrow("WRONGTYPE");
});

it("records a flake, which takes several commands as one, across a failover", async () => {
  const flakes = new FlakeStore(connection);
  const repo = { repoId: 1 };
  await redis.failOver();
  const trial = { check: "unit", subject: "tree", failedTests: [], passedTests: [] };
  await flakes.record(repo, { ...trial, passed: false });
  await flakes.record(repo, { ...trial, passed: true });
  expect((await new FlakeStore(redis.client).recent(repo)).jobs).toEqual({ unit: 1 });
});

it("brings a worker that was waiting for a job along to the new primary", async () => {
  const done = [];
  const worker = new Worker("work", async ({ name }) => done.push(name), { connection, prefix: QUEUE_PREFIX });
  worker.on("error", () => {});
  await until("it waits", async () => (await redis.client.info()).includes("blocked_clients:1"));
  // Its blocking connection is closed, and comes back to the replica.
  await redis.failOver(() => refused("READONLY"));
  await openQueue("work", redis.client).add("after", {});
  await until("the job is done", () => done.length > 0, SOON).finally(() => worker.close(true));
  expect(done).toEqual(["after"]);
});

it("connects about once a second to a replica, and still finds the new primary within two", async () => {
  const worker = new Worker("work", async () => {}, { connection, prefix: QUEUE_PREFIX }).on("error", () => {});
  onTestFinished(() => worker.close(true));
  await until("it waits", async () => (await redis.client.info()).includes("blocked_clients:1"));
  const connections = async () => Number(/total_connections_received:(\d+)/.exec(await redis.client.info("stats"))[1]);
  let write;
  let perSecond;
  await redis.failOver(async () => {
    write = connection.incr("plain");
    await refused("READONLY");
    const [before, startedAt] = [await connections(), performance.now()];
    await until("both have come back six times", async () => (await connections()) >= before + 12, SOON);
    perSecond = 12_000 / (performance.now() - startedAt);
  });
  const followedAt = performance.now();
  expect(await write).toBe(1);
  expect(performance.now() - followedAt).toBeLessThan(2000);
  // Of two connections, whose first tries are quick.
  expect(perSecond).toBeLessThan(4.5);
});

it("names the host to a TLS listener, unless it is an IP address, and checks the certificate", async () => {
  const dir = await folder();
  const { key, cert, certFile } = await makeCertificate(dir);
  const names = [];
  const listener = createServer({ key, cert }, (outer) => {
    names.push(outer.servername);
    const inner = connect(Number(new URL(redis.url).port), "127.0.0.1").on("error", () => {});
    outer
      .on("error", () => {})
      .pipe(inner)
      .pipe(outer);
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => listener.close());
  const examine = async (host, trust = { NODE_EXTRA_CA_CERTS: certFile }) => {
    const env = { REDIS_URL: `rediss://${host}:${listener.address().port}`, SLIPWAY_DATA_DIR: dir, ...trust };
    return (await slipway(dir, ["doctor", "--role", "web"], env)).stdout;
  };

  expect(await examine("localhost")).toMatch(/^ok +redis/m);
  expect(await examine("127.0.0.1")).toMatch(/^ok +redis/m);
  // Once for Redis itself, and once for the allowance.
  expect(names).toEqual(["localhost", "localhost", false, false]);
  expect(await examine("localhost", {})).toMatch(/^FAILED +redis.*certificate.*\n.*NODE_EXTRA_CA_CERTS/m);
});

it("names each Sentinel, and the primary that they announce, to their TLS listeners", async () => {
  const dir = await folder();
  const { key, cert, certFile } = await makeCertificate(dir);
  const listen = async (target) => {
    const names = new Set();
    const listener = createServer({ key, cert }, (outer) => {
      names.add(outer.on("error", () => {}).servername);
      if (!target) return outer.destroy();
      outer.pipe(connect(target, "127.0.0.1").on("error", () => {})).pipe(outer);
    });
    await once(listener.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => listener.close());
    return { names, port: listener.address().port };
  };
  const primary = await listen(Number(new URL(redis.url).port));
  const port = await freePort();
  const config = [
    `port ${port}`,
    "bind 127.0.0.1",
    "sentinel resolve-hostnames yes",
    "sentinel announce-hostnames yes",
  ];
  await writeFile(join(dir, "conf"), [...config, `sentinel monitor harbour localhost ${primary.port} 1`].join("\n"));
  const options = { cwd: dir, env: { PATH: inject("path") }, stdio: "ignore" };
  const sentinel = spawn("redis-server", ["./conf", "--sentinel"], options);
  onTestFinished(() => sentinel.kill("SIGKILL"));
  await until("the Sentinel listens", async () => {
    const socket = connect(port, "127.0.0.1");
    return once(socket, "connect").finally(() => socket.destroy());
  });
  const [broken, working] = [await listen(), await listen(port)];

  const REDIS_URL = `rediss+sentinel://127.0.0.1:${broken.port},localhost:${working.port}/harbour`;
  const env = { REDIS_URL, SLIPWAY_DATA_DIR: dir, NODE_EXTRA_CA_CERTS: certFile };
  expect((await slipway(dir, ["doctor", "--role", "web"], env)).stdout).toMatch(/^ok +redis/m);
  expect([broken, working, primary].map(({ names }) => [...names])).toEqual([[false], ["localhost"], ["localhost"]]);
});
