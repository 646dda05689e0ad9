import { randomBytes } from "node:crypto";
import { rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Redis } from "ioredis";
import { expect, it, onTestFinished, vi } from "vitest";
import { startSmallDisk } from "../../playground/small-disk.ts";
import { until } from "../../playground/until.ts";
import { createLog } from "../../src/lib/log.ts";
import { startEmbeddedRedis } from "../../src/store/embedded-redis.ts";
import { describeOnSmallDisk } from "../support/small-disk.ts";

const MB = 1024 * 1024;
const soon = (description, condition) => until(description, condition, { timeoutMs: 15_000 });

async function onSmallDisk(before) {
  const disk = await startSmallDisk(32);
  onTestFinished(disk.stop);
  await before?.(disk);
  const server = await startEmbeddedRedis(disk.outside(disk.env.SLIPWAY_DATA_DIR), createLog("silent"));
  const redis = new Redis(server.socket, { retryStrategy: () => 50 }).on("error", () => {});
  onTestFinished(() => {
    redis.disconnect();
    return server.stop();
  });
  const info = async (name) => Number(new RegExp(`^${name}:(\\d+)`, "m").exec(await redis.info())[1]);
  return { disk, redis, info };
}

describeOnSmallDisk("the embedded Redis", () => {
  it("writes and rewrites its journal while something else takes all the room that comes free", async () => {
    const { disk, redis, info } = await onSmallDisk();
    await soon("it holds its room", async () => (await disk.freeBytes()) <= 13 * MB);
    const pid = await info("process_id");
    const value = randomBytes(MB / 4);
    const journal = disk.outside(join(disk.env.SLIPWAY_DATA_DIR, "redis/appendonlydir/appendonly.aof.1.incr.aof"));
    // A neighbour that takes the room on its way from the reserve to the journal is the next story.
    const writeToFullDisk = async (bytes) => {
      await soon("the journal owns blocks ahead", () =>
        stat(journal).then((it) => it.blocks * 512 - it.size >= 2 * MB),
      );
      await disk.fill();
      await redis.set("key", bytes);
    };
    while ((await info("aof_current_size")) <= 7.5 * MB) await writeToFullDisk(value);
    await writeToFullDisk(randomBytes(MB / 2));
    await soon("the journal has been rewritten", async () => (await info("aof_base_size")) > MB / 2);
    expect(await info("process_id")).toBe(pid);
  });

  it("loses nothing to a neighbour that takes freed room at once, and goes on when there is room again", async () => {
    const { disk, redis } = await onSmallDisk();
    await soon("it holds its room", async () => (await disk.freeBytes()) <= 13 * MB);
    let isGreedy = true;
    const neighbour = (async () => {
      while (isGreedy) await disk.fill();
    })();
    const value = randomBytes(MB / 4);
    let acknowledged = 0;
    const write = async () => {
      await redis.multi().set("key", value).sadd("written", acknowledged).exec();
      acknowledged++;
    };
    const reserve = disk.outside(join(disk.env.SLIPWAY_DATA_DIR, "redis", "reserve"));
    const isDrained = async () => {
      await write().catch(() => {});
      return (await stat(reserve)).size === 0 && redis.status !== "ready";
    };
    await until("the reserve is gone, and Redis with it", isDrained, { timeoutMs: 30_000, intervalMs: 20 }).finally(
      () => {
        isGreedy = false;
        return neighbour;
      },
    );

    await disk.free();
    await soon("it takes a write", () => write().then(() => true));
    expect((await redis.smembers("written")).map(Number).sort((a, b) => a - b)).toEqual([
      ...Array(acknowledged).keys(),
    ]);
    expect(await redis.getBuffer("key")).toEqual(value);
    await soon("it holds its room again", async () => (await stat(reserve)).size >= 16 * MB);
  });

  it("comes back on its reserve where it can't own blocks ahead", async () => {
    onTestFinished(() => vi.unstubAllEnvs());
    const { disk, redis, info } = await onSmallDisk(async ({ dir }) => {
      await writeFile(join(dir, "fallocate"), "#!/bin/sh\necho 'Operation not supported' >&2; exit 1\n", {
        mode: 0o755,
      });
      onTestFinished(() => rm(dir, { recursive: true, force: true }));
      vi.stubEnv("PATH", `${dir}:${process.env.PATH}`);
    });
    await soon("it holds its room", async () => (await disk.freeBytes()) <= 17 * MB);
    await redis.set("before", "kept");
    await disk.fill();
    await soon("it takes a write", () => redis.set("after", randomBytes(MB)));
    expect(await redis.get("before")).toBe("kept");
    expect(await info("aof_current_size")).toBeGreaterThan(MB);
  });

  it("waits for room when it has none at all, and then starts", async () => {
    const { disk, redis } = await onSmallDisk((disk) => disk.fill());
    expect(redis.status).not.toBe("ready");
    await disk.free();
    await soon("it takes a write", () => redis.set("key", "value"));
  });
});
