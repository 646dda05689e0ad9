// What the workers share of GitHub, so that three of them cost no more quota than one.
import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { type Sealed, seal, unseal } from "../lib/sealing.ts";
import { decode, decodeIfAny, encode } from "./store.ts";

/** No token lasts longer, nor any ETag. */
const TOKEN_SECONDS = 3600;
const FOUND_SECONDS = 30 * 86_400;

const foundKey = (address: string) => `slipway:found:${address}`;

/** The GitHub URLs that have been read successfully, so that a worker with an empty cache doubts a 404 too. */
const foundStore = (redis: Redis) => ({
  note: async (address: string) => void (await redis.set(foundKey(address), "", "EX", FOUND_SECONDS)),
  has: async (address: string) => (await redis.exists(foundKey(address))) > 0,
  forget: async (address: string) => void (await redis.del(foundKey(address))),
});

const answerKey = (address: string) => `slipway:answer:${address}`;

const answerStore = (redis: Redis) => ({
  find: async (address: string) => decodeIfAny<{ etag: string; packed: string }>(await redis.get(answerKey(address))),
  keep: async (address: string, answer: { etag: string; packed: string }) =>
    void (await redis.set(answerKey(address), encode(answer), "EX", TOKEN_SECONDS)),
});

const OFFER = `
local kept = redis.call("GET", KEYS[1])
if kept and cjson.decode(kept).mintedAtMs > tonumber(ARGV[2]) then return kept end
redis.call("SET", KEYS[1], ARGV[1], "EX", ${TOKEN_SECONDS})
return ARGV[1]`;

const tokenKey = (installationId: number) => `slipway:token:${installationId}`;

function tokenStore(redis: Redis, secret: string) {
  type Token = { token: string; mintedAtMs: number };
  const opened = (stored: unknown): Token | undefined => {
    if (typeof stored !== "string") return undefined;
    const { id, mintedAtMs, ...sealed } = decode<Sealed & { id: string; mintedAtMs: number }>(stored);
    try {
      return { token: unseal(secret, id, sealed), mintedAtMs };
    } catch {
      // While the App's key is being replaced, another worker has the other key.
      return undefined;
    }
  };
  return {
    find: async (installationId: number) => opened(await redis.get(tokenKey(installationId))),
    async offer(installationId: number, minted: Token, notBeforeMs: number) {
      const id = randomUUID();
      const stored = encode({ id, mintedAtMs: minted.mintedAtMs, ...seal(secret, id, minted.token) });
      return opened(await redis.eval(OFFER, 1, tokenKey(installationId), stored, notBeforeMs)) ?? minted;
    },
  };
}

export const gitHubCache = (redis: Redis, privateKey: string) => ({
  found: foundStore(redis),
  answers: answerStore(redis),
  tokens: tokenStore(redis, privateKey),
});
