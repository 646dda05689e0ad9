import type { Redis } from "ioredis";

/** What every store has: the connection, and reads of the stored format. */
export abstract class Store {
  protected readonly redis: Redis;

  constructor(redis: Redis) {
    this.redis = redis;
  }

  protected async read<T>(key: string): Promise<T | undefined> {
    return decodeIfAny(await this.redis.get(key));
  }

  protected async readField<T>(key: string, field: string | number): Promise<T | undefined> {
    return decodeIfAny(await this.redis.hget(key, String(field)));
  }

  protected async readFields<T>(key: string): Promise<T[]> {
    return (await this.redis.hvals(key)).map(decode<T>);
  }
}

/** Everything in Redis, queued jobs included, is JSON that carries this version as `v`. */
const FORMAT = 1;

export type Versioned<T> = T & { v: number };

export const versioned = <T extends object>(value: T): Versioned<T> => ({ ...value, v: FORMAT });

/** Older formats get migrated here. A newer one is left alone, for the release that wrote it. */
export function opened<T>(stored: Versioned<T>): T {
  if (stored.v !== FORMAT) {
    throw new Error(`Redis holds format ${stored.v}, and this release reads format ${FORMAT}. Upgrade Slipway.`);
  }
  return stored;
}

export const encode = (value: object): string => JSON.stringify(versioned(value));

export const decode = <T>(text: string): T => opened<T>(JSON.parse(text));

/** For the answer to a GET or an HGET. */
export const decodeIfAny = <T>(text: string | null): T | undefined => (text === null ? undefined : decode<T>(text));
