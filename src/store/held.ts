// The reconciles that wait in line for their turn to write to GitHub.
import { type PullRef, pullKey } from "../lib/pull-ref.ts";
import { rankOf, type Waiter } from "../policy/allowance.ts";
import type { Controller, ReconcileRequest } from "./queues.ts";
import { decode, encode, Store } from "./store.ts";

export interface Held extends Waiter {
  controller: Controller;
  request: ReconcileRequest;
  /** When it was last held back, having read all that was new. */
  atMs: number;
}

const INSTALLATIONS = "slipway:held";
const heldKey = (installationId: number) => `slipway:held:${installationId}`;
/** The same waiters, with their worth as the score. A new write looks here for those ahead of it. */
export const lineKey = (installationId: number) => `slipway:line:${installationId}`;

/** The name of a controller's lease. */
export const leaseName = (controller: Controller, pull: PullRef): string => `${controller}:${pullKey(pull)}`;

const REMOVE = `
if ARGV[2] ~= "" and redis.call("HGET", KEYS[1], ARGV[1]) ~= ARGV[2] then return end
redis.call("HDEL", KEYS[1], ARGV[1])
redis.call("ZREM", KEYS[2], ARGV[1])
if redis.call("EXISTS", KEYS[1]) == 0 then redis.call("SREM", KEYS[3], ARGV[3]) end`;

export class HeldStore extends Store {
  /** One that waits already keeps its place. */
  async add(held: Omit<Held, "atMs">): Promise<void> {
    const { installationId } = held.request.pull;
    const name = leaseName(held.controller, held.request.pull);
    const { sinceMs } = (await this.find(held.controller, held.request.pull)) ?? held;
    const replies = await this.redis
      .multi()
      .hset(heldKey(installationId), name, encode({ ...held, sinceMs, atMs: Date.now() }))
      .zadd(lineKey(installationId), rankOf(held.worth), name)
      .sadd(INSTALLATIONS, installationId)
      .exec();
    for (const [error] of replies ?? []) if (error) throw error;
  }

  /** With `asRead`, a reconcile that has been held again since stays in line. */
  async remove(controller: Controller, pull: PullRef, asRead?: Held): Promise<void> {
    const { installationId } = pull;
    const keys = [heldKey(installationId), lineKey(installationId), INSTALLATIONS];
    await this.redis.eval(
      REMOVE,
      3,
      ...keys,
      leaseName(controller, pull),
      asRead ? encode(asRead) : "",
      installationId,
    );
  }

  find(controller: Controller, pull: PullRef): Promise<Held | undefined> {
    return this.readField(heldKey(pull.installationId), leaseName(controller, pull));
  }

  async waiting(installationId: number): Promise<Held[]> {
    return (await this.redis.hvals(heldKey(installationId))).map(decode<Held>);
  }

  async installations(): Promise<number[]> {
    return (await this.redis.smembers(INSTALLATIONS)).map(Number);
  }
}
