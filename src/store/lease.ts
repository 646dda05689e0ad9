import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import type { PullRef } from "../lib/pull-ref.ts";
import { encode } from "./store.ts";

export class LeaseLost extends Error {}

export type RedisCommand = [name: string, ...args: string[]];

/** Sets the pull request's field in its repository's hash. Without a value, deletes the field. */
export const setField = (key: string, { number }: PullRef, value: object | undefined): RedisCommand =>
  value ? ["HSET", key, String(number), encode(value)] : ["HDEL", key, String(number)];

const keyOf = (name: string) => `slipway:lease:${name}`;

// Runs the commands as one step, and only for the holder.
const IF_HELD = `
if redis.call("GET", KEYS[1]) ~= ARGV[1] then return 0 end
for _, command in ipairs(cjson.decode(ARGV[2])) do redis.call(unpack(command)) end
return 1`;

/** The exclusive right to work on something. Functions that write take one, as proof. */
export interface Lease {
  name: string;
  /** Throws once the lease may have passed to another worker. Call it before each write outside Redis. */
  assertHeld(): void;
  write(commands: RedisCommand[]): Promise<void>;
}

/** Does the work under the named lease, or answers "busy" when another worker has it. */
export async function withLease<T>(
  redis: Redis,
  name: string,
  durationMs: number,
  work: (lease: Lease) => Promise<T>,
): Promise<T | "busy"> {
  const key = keyOf(name);
  const token = randomUUID();
  // Counted from before the request and cut short, so that the holder gives up before the lease expires in Redis.
  const safeUntil = () => performance.now() + durationMs * 0.8;
  let heldUntil = safeUntil();
  if (!(await redis.set(key, token, "PX", durationMs, "NX"))) return "busy";

  const ifHeld = async (commands: RedisCommand[]) =>
    (await redis.eval(IF_HELD, 1, key, token, JSON.stringify(commands))) === 1;
  const renewal = setInterval(async () => {
    const until = safeUntil();
    const renewed = await ifHeld([["PEXPIRE", key, String(durationMs)]]).catch(() => undefined);
    if (renewed !== undefined) heldUntil = renewed ? until : 0;
  }, durationMs / 4);

  try {
    return await work({
      name,
      assertHeld() {
        if (performance.now() >= heldUntil) throw new LeaseLost(name);
      },
      async write(commands) {
        if (!(await ifHeld(commands))) throw new LeaseLost(name);
      },
    });
  } finally {
    clearInterval(renewal);
    heldUntil = 0;
    await ifHeld([["DEL", key]]);
  }
}

export const isLeased = async (redis: Redis, name: string): Promise<boolean> => (await redis.exists(keyOf(name))) === 1;
