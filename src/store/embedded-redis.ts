import { type ChildProcess, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdir, readFile, stat } from "node:fs/promises";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { Redis } from "ioredis";
import type { Logger } from "pino";
import { backoffMs } from "../lib/outage.ts";
import { ProblemError } from "../lib/problem.ts";
import { RedisRoom } from "./redis-room.ts";

const MAX_SOCKET_PATH_LENGTH = 100;
const HANDOVER_MS = 5000;
const MAINTAIN_MS = 500;
const MAX_PAUSE_MS = 10_000;

// Redis must survive Ctrl-C, so that work can drain, but never outlive Slipway: it stops when this pipe closes.
const TETHER =
  'exec 3<&0; redis-server "$@" & redis=$!; (read -r _ <&3; kill "$redis") >/dev/null 2>&1 & wait "$redis"';

/** Runs a redis-server that syncs every write to the data folder. Restarts it if it dies, once the disk has room. */
export async function startEmbeddedRedis(dataDir: string, log: Logger) {
  const dir = join(dataDir, "redis");
  await mkdir(dir, { recursive: true, mode: 0o700 });
  const socket = await privateSocket(dataDir);
  await waitUntilFree(socket, dataDir);

  const options = {
    port: "0",
    unixsocket: socket,
    unixsocketperm: "600",
    dir,
    pidfile: join(dir, "redis.pid"),
    logfile: join(dir, "redis.log"),
    loglevel: "warning",
    appendonly: "yes",
    appendfsync: "always",
    save: "",
    "auto-aof-rewrite-percentage": "0",
    "maxmemory-policy": "noeviction",
  };
  const args = Object.entries(options).flatMap(([name, value]) => [`--${name}`, value]);
  const launch = () =>
    spawn("/bin/sh", ["-c", TETHER, "sh", ...args], {
      env: { PATH: process.env.PATH },
      stdio: ["pipe", "ignore", "ignore"],
      detached: true,
    });

  const room = new RedisRoom(dir);
  let server = (await room.prepare()) ? launch() : undefined;
  while (server && !(await answers(socket))) {
    if (hasEnded(server)) throw await failedToStart(options.logfile);
    await pause(20);
  }

  const stopping = new AbortController();
  const rest = (ms: number) => pause(ms, true, { signal: stopping.signal }).catch(() => false);
  const client = new Redis(socket, { maxRetriesPerRequest: 0, retryStrategy: () => 100 }).on("error", () => {});
  let endings = 0;
  const revive = async () => {
    if (server) log.error({ logfile: options.logfile }, "The embedded Redis ended; starting it again");
    if (server && !(await rest(backoffMs(endings++, 100, MAX_PAUSE_MS)))) return;
    for (let tries = 0; !(await room.prepare()); tries++) {
      if (tries === 0) log.error({ dir }, "The disk has no room for the embedded Redis, which starts once it has");
      if (!(await rest(1000))) return;
    }
    if (!stopping.signal.aborted) server = launch();
  };
  const supervise = async () => {
    do {
      try {
        if (!server || hasEnded(server)) await revive();
        else if (client.status === "ready") await room.maintain(client).then(() => (endings = 0));
      } catch (err) {
        if (stopping.signal.aborted) return;
        log.warn({ err }, "Can't look after the embedded Redis");
        await rest(1000);
      }
    } while (await rest(client.status === "ready" ? MAINTAIN_MS : 50));
  };
  void supervise();

  return {
    socket,
    async stop() {
      stopping.abort();
      client.disconnect();
      if (server && !hasEnded(server)) {
        server.stdin?.end();
        await once(server, "exit");
      }
    },
  };
}

const hasEnded = (child: ChildProcess): boolean => child.exitCode !== null || child.signalCode !== null;

/** A socket's path can't be long, so a deep data folder gets a private folder elsewhere. */
export function embeddedSocket(dataDir: string): string {
  const dir = join(dataDir, "redis");
  const beside = join(dir, "redis.sock");
  if (Buffer.byteLength(beside) <= MAX_SOCKET_PATH_LENGTH) return beside;
  return join(tmpdir(), `slipway-${createHash("sha256").update(dir).digest("hex").slice(0, 16)}`, "redis.sock");
}

async function privateSocket(dataDir: string): Promise<string> {
  const socket = embeddedSocket(dataDir);
  const folder = dirname(socket);
  if (folder === join(dataDir, "redis")) return socket;
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const { uid, mode } = await stat(folder);
  if (uid === process.getuid?.() && (mode & 0o077) === 0) return socket;
  throw new ProblemError({
    cause: `SLIPWAY_DATA_DIR is too long for a socket, and ${folder} isn't private to this user.`,
    remedy: "Choose a shorter SLIPWAY_DATA_DIR.",
  });
}

const answers = (socket: string): Promise<boolean> =>
  new Promise((resolve) => {
    const connection = connect(socket, () => {
      connection.destroy();
      resolve(true);
    }).on("error", () => resolve(false));
  });

/** The Redis of a Slipway that was just killed needs a moment to finish. */
async function waitUntilFree(socket: string, dataDir: string): Promise<void> {
  const deadline = Date.now() + HANDOVER_MS;
  while (await answers(socket)) {
    if (Date.now() > deadline) {
      throw new ProblemError({
        cause: `Another Slipway is using ${dataDir}.`,
        remedy: "Stop it, or set REDIS_URL so that both share one Redis.",
      });
    }
    await pause(50);
  }
}

async function failedToStart(logfile: string): Promise<ProblemError> {
  const lines = (await readFile(logfile, "utf8").catch(() => "")).trim().split("\n");
  return new ProblemError({
    cause: `The embedded Redis didn't start. ${lines.slice(-3).join(" ")}`,
    remedy: `See ${logfile}, or set REDIS_URL to use another Redis.`,
  });
}
