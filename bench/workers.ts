// A playground whose Slipway has three workers on one Redis.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Bot, type EnvOverrides } from "../playground/bot.ts";
import type { Playground, PlaygroundOptions } from "../playground/index.ts";
import { freePort } from "../playground/listen.ts";
import { RedisServer } from "../playground/redis.ts";
import { ensureTools } from "../playground/tools/index.ts";
import { withPlayground } from "./project.ts";
import type { Traffic } from "./traffic.ts";

export interface Scene {
  playground: Playground;
  traffic: Traffic;
  /** Restarts every worker, which gets a new token as a renewal does, and also empties their memory. */
  renew(env?: EnvOverrides, workers?: 1 | 3): Promise<void>;
}

export async function withWorkers<T>(options: PlaygroundOptions, work: (scene: Scene) => Promise<T>): Promise<T> {
  const dir = await mkdtemp(join(tmpdir(), "slipway-bench-"));
  const redis = new RedisServer(dir, await freePort(), (await ensureTools()).path);
  await redis.start();
  const env = { REDIS_URL: `redis://127.0.0.1:${redis.port}`, ...options.env };
  try {
    return await withPlayground({ ...options, env, bot: false }, async (playground, traffic) => {
      const worker = async (name: string) => {
        const own = { PORT: `${await freePort()}`, SLIPWAY_DATA_DIR: join(playground.dir, name) };
        return new Bot({ ...playground.env, ...own }, playground.dir);
      };
      const others = [await worker("second"), await worker("third")];
      const stop = () => Promise.all([playground.bot, ...others].map((bot) => bot.stop()));
      const renew = async (overrides: EnvOverrides = {}, count = 3) => {
        await stop();
        const workers = others.slice(0, count - 1).map((bot) => bot.start(overrides, ["--role", "worker"]));
        await Promise.all([playground.bot.start(overrides), ...workers]);
      };
      try {
        await renew();
        return await work({ playground, traffic, renew });
      } finally {
        await stop();
      }
    });
  } finally {
    await redis.kill();
    await rm(dir, { recursive: true, force: true });
  }
}
