// Installation tokens. An ETag is good only with the token that fetched it, so all workers use the same one.

import { LRUCache } from "lru-cache";
import { upTo } from "../lib/collections.ts";

export interface Token {
  token: string;
  mintedAtMs: number;
}

export interface SharedTokens {
  find(installationId: number): Promise<Token | undefined>;
  /** Keeps the token, unless one that was minted after `notBeforeMs` is there. Gives the one that is kept. */
  offer(installationId: number, token: Token, notBeforeMs: number): Promise<Token>;
}

/** Tokens last an hour, and one must outlast a long fetch. */
const TOKEN_LIFE_MS = 45 * 60_000;
/** GitHub can refuse a new token for some seconds, and would refuse its replacement too. */
const TOKEN_LAG_MS = 10_000;

export class Tokens {
  /** A token keeps the permissions that it was minted with, so a restart takes none from before. */
  readonly #startedAtMs = Date.now();
  /** By installation, when the last token that GitHub refused was minted. */
  readonly #refused = new LRUCache<number, number>(upTo(10_000));
  readonly #tokens: LRUCache<number, Token>;

  constructor(mint: (installationId: number) => Promise<string>, shared?: SharedTokens) {
    const renew = async (id: number): Promise<Token> => {
      const notBeforeMs = Math.max(this.#startedAtMs, this.#refused.get(id) ?? 0, Date.now() - TOKEN_LIFE_MS);
      const found = await shared?.find(id);
      if (found && found.mintedAtMs > notBeforeMs) return found;
      const minted = { token: await mint(id), mintedAtMs: Date.now() };
      return (await shared?.offer(id, minted, notBeforeMs)) ?? minted;
    };
    this.#tokens = new LRUCache({
      ...upTo(10_000),
      ttl: TOKEN_LIFE_MS,
      ignoreFetchAbort: true,
      fetchMethod: async (id, _, { options }) => {
        const token = await renew(id);
        options.ttl = Math.max(1, token.mintedAtMs + TOKEN_LIFE_MS - Date.now());
        return token;
      },
    });
  }

  async get(installationId: number): Promise<string> {
    return (await this.#tokens.forceFetch(installationId)).token;
  }

  /** After a 401. */
  drop(installationId: number): void {
    const { mintedAtMs = Date.now() } = this.#tokens.peek(installationId) ?? {};
    if (Date.now() - mintedAtMs < TOKEN_LAG_MS) return;
    this.#refused.set(installationId, mintedAtMs);
    this.#tokens.delete(installationId);
  }
}
