// Takes a person's kubeconfig from a worker to the web process, which may have no rights on any cluster.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import type { Problem } from "../lib/problem.ts";
import type { PullRef } from "../lib/pull-ref.ts";
import { type Sealed, seal, unseal } from "../lib/sealing.ts";
import { CLUSTERS_QUEUE, openQueue } from "./queues.ts";
import { decode, encode, type Versioned, versioned } from "./store.ts";

export interface KubeconfigRequest {
  id: string;
  pull: PullRef;
  login: string;
}

export type KubeconfigAnswer = { kubeconfig: string } | { problem: Problem };

const PATIENCE_SECONDS = 20;
const keyOf = (id: string) => `slipway:kubeconfig:${id}`;

/** Only the first answer to a request is sent. */
export async function answerKubeconfig(redis: Redis, secret: string, id: string, answer: KubeconfigAnswer) {
  await redis.set(keyOf(id), encode(seal(secret, keyOf(id), JSON.stringify(answer))), "EX", PATIENCE_SECONDS, "NX");
}

/** Undefined when no worker answers in time. */
export async function askForKubeconfig(redis: Redis, secret: string, request: Omit<KubeconfigRequest, "id">) {
  const id = randomUUID();
  const queue = openQueue<Versioned<KubeconfigRequest>>(CLUSTERS_QUEUE, redis);
  await queue.add("kubeconfig", versioned({ ...request, id })).finally(() => queue.close());
  for (const deadline = Date.now() + PATIENCE_SECONDS * 1000; Date.now() < deadline; await sleep(100)) {
    const stored = await redis.get(keyOf(id));
    if (stored) return JSON.parse(unseal(secret, keyOf(id), decode<Sealed>(stored))) as KubeconfigAnswer;
  }
  return undefined;
}
