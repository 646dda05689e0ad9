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

type Stored = Sealed & { id: string };

function sealed(secret: string, plain: string): Stored {
  const id = randomUUID();
  return { id, ...seal(secret, id, plain) };
}

function opened(secret: string, stored: Stored): string | undefined {
  try {
    return unseal(secret, stored.id, stored);
  } catch {
    // While the App's key is being replaced, another worker has the other key.
    return undefined;
  }
}

/** An answer about a private repository can hold a link with a short-lived token. */
const answerStore = (redis: Redis, secret: string) => ({
  async find(address: string) {
    const stored = decodeIfAny<Stored & { etag: string }>(await redis.get(answerKey(address)));
    const packed = stored && opened(secret, stored);
    return packed ? { etag: stored.etag, packed } : undefined;
  },
  keep: async (address: string, { etag, packed }: { etag: string; packed: string }) =>
    void (await redis.set(answerKey(address), encode({ etag, ...sealed(secret, packed) }), "EX", TOKEN_SECONDS)),
});

const OFFER = `
local kept = redis.call("GET", KEYS[1])
if kept and cjson.decode(kept).mintedAtMs > tonumber(ARGV[2]) then return kept end
redis.call("SET", KEYS[1], ARGV[1], "EX", ${TOKEN_SECONDS})
return ARGV[1]`;

const tokenKey = (installationId: number) => `slipway:token:${installationId}`;

function tokenStore(redis: Redis, secret: string) {
  type Token = { token: string; mintedAtMs: number };
  const tokenIn = (reply: unknown): Token | undefined => {
    const stored = typeof reply === "string" ? decode<Stored & { mintedAtMs: number }>(reply) : undefined;
    const token = stored && opened(secret, stored);
    return token ? { token, mintedAtMs: stored.mintedAtMs } : undefined;
  };
  return {
    find: async (installationId: number) => tokenIn(await redis.get(tokenKey(installationId))),
    async offer(installationId: number, minted: Token, notBeforeMs: number) {
      const stored = encode({ mintedAtMs: minted.mintedAtMs, ...sealed(secret, minted.token) });
      return tokenIn(await redis.eval(OFFER, 1, tokenKey(installationId), stored, notBeforeMs)) ?? minted;
    },
  };
}

export const gitHubCache = (redis: Redis, privateKey: string) => ({
  found: foundStore(redis),
  answers: answerStore(redis, privateKey),
  tokens: tokenStore(redis, privateKey),
});
