// The processes under test: Redis, a web process and the workers.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { Redis } from "ioredis";
import { Bot } from "../bot.ts";
import type { Playground } from "../index.ts";
import { listenOnLoopback } from "../listen.ts";
import { until } from "../until.ts";

export const LEASE_SECONDS = 5;
const SWEEP_SECONDS = 5;
const MOST_STARTS = 5;

export interface Service {
  start(): Promise<void>;
  kill(): Promise<unknown>;
}

export interface Member extends Service {
  name: string;
  bot: Bot;
}

export interface Store extends Service {
  backUp(): Promise<void>;
  /** Starts again from the backup. */
  restore(): Promise<void>;
  /** Starts again empty. */
  wipe(): Promise<void>;
}

export interface Fleet {
  /** The program's entry point. */
  main: string;
  redis: Store;
  web: Member;
  workers: Member[];
}

async function freePort(): Promise<number> {
  const { server, port } = await listenOnLoopback();
  await once(server.close(), "close");
  return port;
}

function redisOn(port: number, { dir, env: { PATH } }: Playground): Store {
  const data = join(dir, "redis");
  const backup = join(dir, "redis-backup");
  let running: { child: ChildProcess; exited: Promise<unknown> } | undefined;
  const service: Service = {
    async start() {
      await mkdir(data, { recursive: true });
      const args = [
        "--bind",
        "127.0.0.1",
        "--port",
        `${port}`,
        "--appendonly",
        "yes",
        "--appendfsync",
        "always",
        "--save",
        "",
      ];
      const child = spawn("redis-server", args, { cwd: data, env: { PATH }, stdio: "ignore" });
      await once(child, "spawn");
      running = { child, exited: once(child, "exit") };
      const client = new Redis(port, "127.0.0.1", { retryStrategy: () => 50 }).on("error", () => {});
      await until("Redis answers", () => client.ping()).finally(() => client.disconnect());
    },
    async kill() {
      running?.child.kill("SIGKILL");
      await running?.exited;
    },
  };
  const replace = async (folder: string, source?: string) => {
    await rm(folder, { recursive: true, force: true });
    if (source) await cp(source, folder, { recursive: true });
  };
  const startFrom = async (source?: string) => {
    await service.kill();
    await replace(data, source);
    await service.start();
  };
  // Redis only appends to its files, so a copy made while it runs is as good as a snapshot.
  return { ...service, backUp: () => replace(backup, data), restore: () => startFrom(backup), wipe: () => startFrom() };
}

/** Starts nothing. `main` is the program's entry point. */
export async function planFleet(playground: Playground, workers: number, main: string): Promise<Fleet> {
  const redisPort = await freePort();
  const member = (name: string, role: string, port: string | number): Member => {
    const env = {
      ...playground.env,
      PORT: `${port}`,
      REDIS_URL: `redis://127.0.0.1:${redisPort}`,
      SLIPWAY_DATA_DIR: join(playground.dir, name),
      SLIPWAY_LEASE_SECONDS: `${LEASE_SECONDS}`,
      SLIPWAY_SWEEP_SECONDS: `${SWEEP_SECONDS}`,
      PLAYGROUND_MAIN: main,
    };
    const bot = new Bot(env, playground.dir);
    // As a supervisor would, since another fault may strike while it starts.
    const start = (tries = 1): Promise<void> =>
      bot
        .start({}, ["--role", role])
        .catch((error) => (tries < MOST_STARTS ? start(tries + 1) : Promise.reject(error)));
    return { name, bot, start, kill: () => bot.stop("SIGKILL") };
  };
  return {
    main,
    redis: redisOn(redisPort, playground),
    web: member("web", "web", new URL(playground.slipway).port),
    workers: await Promise.all(
      Array.from({ length: workers }, async (_, index) => member(`worker-${index + 1}`, "worker", await freePort())),
    ),
  };
}
